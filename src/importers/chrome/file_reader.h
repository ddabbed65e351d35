#pragma once

#include <functional>

#include "importers/chrome/event_parser.h"
#include "importers/input.h"
#include "model/trace.h"

namespace opscope::importers::chrome {

// Reads a trace of any size through a small buffer, and delivers each event. What had to be repaired or
// skipped is counted in `trace`. Throws Error if the file has no list of events.
Header read_file(const Input& input, const std::function<void(const Event&)>& deliver,
                 model::TraceBuilder& trace, const model::Advance& advance);

}  // namespace opscope::importers::chrome
