// ROCm's profilers: rocprofv3's CSV files and rocpd databases, and rocprofiler-compute's workloads.
#pragma once

#include <memory>

#include "importers/input.h"
#include "model/profile.h"

namespace opscope::importers::rocprof {

bool recognises(const Input& input);
std::unique_ptr<model::Source> open(const Input& input, model::Paths& paths, const model::Advance& advance);

}  // namespace opscope::importers::rocprof
