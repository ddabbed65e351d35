#pragma once

#include <cstdint>
#include <limits>
#include <map>
#include <string_view>

#include "model/steps.h"

namespace opscope::exports {

// From `first` up to but not including `end`.
struct Bounds {
  double first = -std::numeric_limits<double>::infinity();
  double end = std::numeric_limits<double>::infinity();

  bool holds(double value) const { return value >= first && value < end; }
  bool operator==(const Bounds&) const = default;
};

// "A:B", "A:", ":B" or "". Throws an Error that names `option`.
Bounds parse_bounds(std::string_view text, std::string_view option);

// The part of a profile to export. An event is in it if it begins there, and device work if its launch does.
class Selection {
 public:
  // Reads the profile, unless all of it is wanted.
  Selection(const model::Profile& profile, Bounds steps, Bounds seconds);

  bool is_everything() const { return steps_ == Bounds{} && seconds_ == Bounds{}; }
  bool holds(const model::Process* process, int64_t begin_ns) const;
  bool holds(const model::Process* process, const model::DeviceWork& work) const;

 private:
  Bounds steps_;
  Bounds seconds_;
  std::map<const model::Process*, model::Steps> steps_of_;
  int64_t origin_ns_ = 0;
};

}  // namespace opscope::exports
