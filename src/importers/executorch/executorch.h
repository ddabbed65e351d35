// Reads ExecuTorch's ETDump files, with the layers and lines of an ETRecord where the options name one.
#pragma once

#include <memory>

#include "importers/input.h"
#include "model/profile.h"

namespace opscope::importers::executorch {

bool recognises(const Input& input);
std::unique_ptr<model::Source> open(const Input& input, model::Paths& paths, const model::Advance& advance);

}  // namespace opscope::importers::executorch
