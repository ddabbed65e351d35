#pragma once

#include <array>
#include <cstdint>

#include "adapters/python/frames.h"
#include "adapters/torch/code_notes.h"
#include "recorder/thread_stream.h"

namespace opscope::torch {

// Counts the threads that want the GIL on opscope's behalf. Python ends a thread that waits for it during
// shutdown by unwinding its stack, and torch's callback wrapper turns that into an abort.
class GilRequest {
 public:
  GilRequest();  // throws SessionEnded once recording has stopped
  GilRequest(const GilRequest&) = delete;
  GilRequest& operator=(const GilRequest&) = delete;
  ~GilRequest();

  // Call after recording has stopped, without the GIL.
  static void wait_for_all();
};

// An Interlude whose time, waiting for the GIL included, is recorded as opscope's own.
template <class Work>
auto off_the_clock(recorder::ThreadStream& stream, const Work& work) {
  const uint64_t start = recorder::ticks();
  const auto result = [&] {
    const GilRequest request;
    const python::Interlude interlude;
    return work();
  }();
  stream.overhead_since(start);
  return result;
}

// What the Python frames between an event and its enclosing scope say about it.
struct StackSurvey {  // NOLINT(*-member-init): `entered` is filled as far as `entered_count`
  static constexpr size_t kMaxEntered = 32;

  // Walks outwards from `from`, and stops short of `anchor`.
  StackSurvey(python::Position from, python::Position anchor, recorder::ThreadStream& stream);

  Site site;  // the innermost line of the user's
  bool reached_anchor = false;
  bool in_data_worker = false;
  bool in_pool_worker = false;
  size_t entered_count = 0;
  std::array<PyObject*, kMaxEntered> entered;  // the modules whose methods are running, innermost first
};

}  // namespace opscope::torch
