// Results for people. Each returns whole lines, and none includes warnings.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "analysis/gpu.h"
#include "analysis/info.h"
#include "analysis/summary.h"
#include "analysis/top.h"
#include "analysis/tree.h"
#include "views/terminal.h"

namespace opscope::views {

std::string to_text(const analysis::Top& top, const Terminal& terminal);
std::string to_text(const analysis::Tree& tree, const Terminal& terminal);
std::string to_text(const analysis::Info& info, const Terminal& terminal);
std::string to_text(const analysis::Summary& summary, const Terminal& terminal);
std::string to_text(const analysis::Gpu& gpu, const Terminal& terminal);
std::string to_text(std::span<const analysis::Gaps> gaps, const Terminal& terminal);

// Empty where all device time has its operator.
std::string unattributed_text(const analysis::UnattributedTimes& times, int64_t device_ns,
                              const Terminal& terminal);
std::string warnings_text(const std::vector<std::string>& warnings, const Terminal& terminal);

}  // namespace opscope::views
