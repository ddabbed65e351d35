#pragma once

#include <string>

#include "analysis/sampled_counters.h"
#include "views/terminal.h"

namespace opscope::views {

std::string to_text(const analysis::SampledCounters& counters, const Terminal& terminal);

}  // namespace opscope::views
