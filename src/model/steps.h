#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "model/profile.h"

namespace opscope::model {

// One process's steps, in order.
class Steps {
 public:
  void add(int64_t begin_ns, int64_t end_ns) { intervals_.push_back({begin_ns, end_ns}); }
  std::optional<uint32_t> at(int64_t time_ns) const;

 private:
  struct Interval {
    int64_t begin_ns;
    int64_t end_ns;  // not included
  };

  std::vector<Interval> intervals_;
  mutable size_t last_found_ = 0;
};

// Finds each process's steps by the first of these that it has: opscope.step() marks, ProfilerStep ranges,
// optimizer steps, or calls of its busiest outermost module. It reads the profile once or twice.
std::map<const Process*, Steps> find_steps(const Profile& profile);

}  // namespace opscope::model
