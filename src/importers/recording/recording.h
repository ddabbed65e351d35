// Reads opscope's own recordings: a folder, or one process's file from it.
#pragma once

#include <filesystem>
#include <memory>

#include "model/profile.h"

namespace opscope::importers::recording {

bool recognises(const std::filesystem::path& input);
std::unique_ptr<model::Source> open(const std::filesystem::path& input, model::Paths& paths);

}  // namespace opscope::importers::recording
