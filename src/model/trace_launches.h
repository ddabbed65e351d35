#pragma once

#include "model/trace_rows.h"

namespace opscope::model {

// Joins each device event to the host event with its correlation id, and gives it its path. Time plays no
// part: a kernel may start long after its launch and, by a skewed clock, before it. Host events must have
// their paths.
void join_launches(TraceRows& trace, Paths& paths);

}  // namespace opscope::model
