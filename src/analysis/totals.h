#pragma once

#include <cstdint>
#include <vector>

#include "model/profile.h"

namespace opscope::analysis {

struct Totals {
  int64_t calls = 0;
  int64_t total_ns = 0;
  int64_t self_ns = 0;

  void add(const model::Span& span) {
    ++calls;
    total_ns += span.nested ? 0 : span.total_ns;
    self_ns += span.self_ns;
  }

  Totals& operator+=(const Totals& other) {
    calls += other.calls;
    total_ns += other.total_ns;
    self_ns += other.self_ns;
    return *this;
  }
};

// The totals of each path over all threads: one pass, from which several views can be drawn.
struct PathTotals {
  explicit PathTotals(const model::Profile& of);

  const model::Profile& profile;
  std::vector<Totals> by_path;
  model::Report report;
};

}  // namespace opscope::analysis
