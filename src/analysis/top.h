#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "analysis/table.h"
#include "analysis/totals.h"
#include "model/profile.h"

namespace opscope::analysis {

struct TopQuery {
  std::vector<std::string> by = {"name"};
  std::vector<std::string> kinds;  // empty: operators
  std::string match;               // empty: every path
  std::string sort;                // a field or one of `by`; empty: self_ns, or total_ns without operators
  size_t limit = 20;               // 0 keeps all
};

struct Top {
  Table table;
  std::string sorted_by;
  size_t rows_before_limit = 0;
  Totals all_rows;
};

// Throws Error for a word that it does not know.
Top top(const model::Profile& profile, const TopQuery& query);

}  // namespace opscope::analysis
