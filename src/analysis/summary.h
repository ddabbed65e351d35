#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "analysis/info.h"
#include "analysis/tree.h"

namespace opscope::analysis {

// An operator at one line of one layer, with all that it called.
struct Hotspot {
  std::string name;
  std::string module;
  std::string line;
  int64_t calls = 0;
  int64_t total_ns = 0;
  int64_t device_ns = 0;
};

// One screen's worth, from one pass.
struct Summary {
  Info info;
  Tree layers;
  std::vector<Hotspot> hotspots;
};

Summary summary(const model::Profile& profile);

}  // namespace opscope::analysis
