// What a program says about its own work, through the SDK: further flags for frames, and further notes.
#pragma once

#include <cstdint>

#include "format/events.h"

namespace opscope::format {

inline constexpr uint8_t kPythonBody = 32;   // an operator whose own time is that of Python code
inline constexpr uint8_t kInstruction = 64;  // a range of which a program has a fixed number, however large

// Each of the last three follows two operands. A word holds 62 bits.
inline constexpr Note kOperand{16};
inline constexpr Note kLogged{17};      // ns from its begin to the first operand, its ns; value: a node
inline constexpr Note kAllocation{18};  // address, twice the bytes and 1 more if freed; value: a node
inline constexpr Note kCounter{19};     // the halves of a double, high first. A kShapes note names it
inline constexpr uint64_t kMaxOperand = (uint64_t{1} << 62) - 1;

}  // namespace opscope::format
