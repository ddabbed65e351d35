#pragma once

#include <string_view>

#include "model/trace.h"

namespace opscope::importers::nsys {

// The frame, shapes and autograd link in an NVTX range's text. It is a stacked marker, an operator as
// torch's emit_nvtx writes it (`aten::mm, seq = 5, op_id = 9, sizes = [[2, 3], [3, 4]]`), or a plain range.
model::HostEvent event_of_range(std::string_view text, model::TraceBuilder& trace);

}  // namespace opscope::importers::nsys
