#pragma once

#include <string>

#include "analysis/info.h"
#include "analysis/table.h"

namespace opscope::views {

std::string json_string(std::string_view text);
std::string to_json(const analysis::Table& table);
std::string to_json(const analysis::Info& info);

}  // namespace opscope::views
