#pragma once

#include <filesystem>
#include <vector>

#include "model/profile.h"

namespace opscope::importers {

// Opens each input with the importer that recognises its content. Throws Error if none does.
model::Profile load(const std::vector<std::filesystem::path>& inputs);

}  // namespace opscope::importers
