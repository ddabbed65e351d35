// rocprofiler-compute's flat markers, which name one level each:
//   name:file:line|seqNr=7|tid=1|ftid=0|ltid=4242|scope=FUNCTION|args=(self=float32[5x20])|torch
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "model/paths.h"

namespace opscope::importers::rocprof {

bool is_flat_marker(std::string_view text);

// A range of one process, flat or plain.
struct MarkerRange {
  std::string_view text;
  int64_t tid;
  int64_t start_ns;
  int64_t end_ns;

  model::PathId path = model::kRoot;
  model::StringId shapes = 0;
};

// Gives each range the path that a stacked marker would have spelled out. Ranges nest by time on their
// thread. An outermost one that names a launching thread hangs under what is open there, and a backward node
// continues the modules of its forward operator.
void place_flat_markers(std::vector<MarkerRange>& ranges, model::Paths& paths);

}  // namespace opscope::importers::rocprof
