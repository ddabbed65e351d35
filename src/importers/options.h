#pragma once

#include <filesystem>
#include <optional>
#include <string>

namespace opscope::importers {

// What an ETDump does not say about itself.
struct Options {
  std::filesystem::path etrecord;
  std::string method;                        // of the record; empty: whichever fits
  std::optional<double> tick_rate;           // ticks a second; by default a tick is a nanosecond
  std::optional<double> delegate_tick_rate;  // by default, `tick_rate`

  bool operator==(const Options&) const = default;
};

}  // namespace opscope::importers
