#pragma once

#include <filesystem>

#include "analysis/info.h"
#include "importers/load.h"

namespace opscope {

inline analysis::Info info_of(const std::filesystem::path& input) {
  const model::Profile profile = importers::load({input});
  return analysis::info(analysis::PathTotals(profile));
}

}  // namespace opscope
