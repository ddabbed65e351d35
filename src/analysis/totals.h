#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "model/profile.h"

namespace opscope::analysis {

struct Totals {
  int64_t calls = 0;
  int64_t total_ns = 0;
  int64_t self_ns = 0;
  int64_t device_ns = 0;
  int64_t device_events = 0;
  int64_t device_total_ns = 0;
  int64_t allocated_bytes = 0;
  int64_t freed_bytes = 0;
  int64_t allocated_total_bytes = 0;

  void add(const model::Span& span) {
    ++calls;
    total_ns += span.nested ? 0 : span.total_ns;
    self_ns += span.self_ns;
  }

  bool operator==(const Totals&) const = default;

  Totals& operator+=(const Totals& other) {
    calls += other.calls;
    total_ns += other.total_ns;
    self_ns += other.self_ns;
    device_ns += other.device_ns;
    device_events += other.device_events;
    device_total_ns += other.device_total_ns;
    allocated_bytes += other.allocated_bytes;
    freed_bytes += other.freed_bytes;
    allocated_total_bytes += other.allocated_total_bytes;
    return *this;
  }
};

// Device time that has no operator, by reason.
using UnattributedTimes = std::array<int64_t, model::kReasonNames.size()>;

// The totals of each path over all threads: one pass, from which several views can be drawn. Device work
// counts for its own path alone.
struct PathTotals {
  explicit PathTotals(const model::Profile& of);

  const model::Profile& profile;
  std::vector<Totals> by_path;
  int64_t memory_events = 0;
  model::Report report;
};

}  // namespace opscope::analysis
