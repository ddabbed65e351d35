#include "exports/selection.h"

#include <fmt/format.h>

#include <charconv>

#include "analysis/totals.h"
#include "support/error.h"

namespace opscope::exports {

Bounds parse_bounds(std::string_view text, std::string_view option) {
  Bounds bounds;
  if (text.empty()) return bounds;
  const auto read = [](std::string_view number, double& into) {
    return number.empty() ||
           (std::from_chars(number.begin(), number.end(), into).ptr == number.end() && into >= 0);
  };
  const size_t colon = text.find(':');
  const bool is_read = colon != std::string_view::npos && read(text.substr(0, colon), bounds.first) &&
                       read(text.substr(colon + 1), bounds.end);
  if (is_read && bounds.first < bounds.end) return bounds;
  throw Error(fmt::format(
      "{0} {1} is no range. Give a start and a later end, which is not included: {0} 2:5, or 2: or :5.",
      option, text));
}

Selection::Selection(const model::Profile& profile, Bounds steps, Bounds seconds)
    : steps_(steps), seconds_(seconds) {
  if (steps != Bounds{}) steps_of_ = model::find_steps(profile);
  if (seconds != Bounds{}) origin_ns_ = analysis::PathTotals(profile).report.first_ns;
}

bool Selection::holds(const model::Process* process, int64_t begin_ns) const {
  if (!seconds_.holds(static_cast<double>(begin_ns - origin_ns_) / 1e9)) return false;
  if (steps_ == Bounds{}) return true;
  const auto steps = steps_of_.find(process);
  const std::optional<uint32_t> step = steps == steps_of_.end() ? std::nullopt : steps->second.at(begin_ns);
  return step && steps_.holds(*step);
}

// Work whose launch is not known is in no step, but has a time of its own.
bool Selection::holds(const model::Process* process, const model::DeviceWork& work) const {
  if (work.launch_ns != model::kNoLaunch) return holds(process, work.launch_ns);
  return steps_ == Bounds{} && holds(process, work.begin_ns);
}

}  // namespace opscope::exports
