// Reads the trace of MXNet's profiler. It is Chrome's JSON, but its processes are devices and categories, and
// it lists each operator under both.
#pragma once

#include <memory>

#include "importers/input.h"
#include "model/profile.h"

namespace opscope::importers::mxnet {

bool recognises(const Input& input);
std::unique_ptr<model::Source> open(const Input& input, model::Paths& paths, const model::Advance& advance);

}  // namespace opscope::importers::mxnet
