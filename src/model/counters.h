// What a CPU's and a kernel's counters say about operators.
#pragma once

#include <array>
#include <bitset>
#include <cstdint>
#include <string_view>

#include "model/paths.h"

namespace opscope::model {

enum class Counter : uint8_t {
  kCpuNs,
  kPageFaults,
  kContextSwitches,
  kCycles,
  kInstructions,
  kCacheMisses,
  kBranchMisses
};
inline constexpr std::array<std::string_view, 7> kCounterNames = {
    "cpu_ns", "page_faults", "context_switches", "cycles", "instructions", "cache_misses", "branch_misses"};

// Both by Counter.
using CounterSet = std::bitset<kCounterNames.size()>;
using CounterValues = std::array<uint64_t, kCounterNames.size()>;

// One stretch in which an operator ran itself, and none of the operators inside it. A call can have several.
struct Counts {
  PathId path = kRoot;  // the operator's
  CounterValues values{};
};

}  // namespace opscope::model
