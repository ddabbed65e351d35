#include "importers/recording/clock.h"

#include <cmath>

namespace opscope::importers::recording {

Clock::Clock(const format::ProcessFile& file) {
  const format::ClockAnchor& first = file.header().first_anchor;
  const format::ClockAnchor& last = file.last_anchor();
  base_ticks_ = first.ticks;
  base_ns_ =
      static_cast<uint64_t>(first.monotonic_ns) + static_cast<uint64_t>(file.header().realtime_offset_ns);
  double whole = 0;
  fraction_per_tick_ =
      static_cast<uint64_t>(std::ldexp(std::modf(format::ns_per_tick(first, last), &whole), 64));
  ns_per_tick_ = static_cast<uint64_t>(whole);
}

}  // namespace opscope::importers::recording
