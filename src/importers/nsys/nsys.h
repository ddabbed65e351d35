// Reads Nsight Systems' SQLite exports.
#pragma once

#include <memory>

#include "importers/input.h"
#include "model/profile.h"

namespace opscope::importers::nsys {

bool recognises(const Input& input);
std::unique_ptr<model::Source> open(const Input& input, model::Paths& paths, const model::Advance& advance);

}  // namespace opscope::importers::nsys
