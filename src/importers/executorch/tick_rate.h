#pragma once

#include <string_view>

namespace opscope::importers::executorch {

// Ticks a second, from "400MHz", "1.2 GHz" or "1e9". Throws Error for anything else.
double parse_tick_rate(std::string_view text);

}  // namespace opscope::importers::executorch
