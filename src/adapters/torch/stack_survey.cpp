#include "adapters/torch/stack_survey.h"

#include <atomic>
#include <chrono>
#include <thread>

#include "adapters/torch/module_graph.h"

namespace opscope::torch {
namespace {

std::atomic<int> gil_requests{0};

}  // namespace

GilRequest::GilRequest() {
  ++gil_requests;
  std::atomic_thread_fence(std::memory_order_seq_cst);
  if (recorder::active_session() != 0) return;
  --gil_requests;
  throw recorder::SessionEnded();
}

GilRequest::~GilRequest() { --gil_requests; }

void GilRequest::wait_for_all() {
  // Bounded, because a forked child inherits the count but not the threads.
  for (int waits = 0; waits < 200 && gil_requests > 0; ++waits)
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
}

// NOLINTNEXTLINE(*-member-init)
StackSurvey::StackSurvey(python::Position from, python::Position anchor, recorder::ThreadStream& stream) {
  const CodeNotes& notes = CodeNotes::instance();
  const PyObject* kept_house = nullptr;  // an override such as `to` around housekeeping is housekeeping too
  for (; from.frame != nullptr && from != anchor; from = python::caller_of(from)) {
    PyCodeObject* code = python::code_at(from);
    const CodeNotes::Entry* entry = notes.find(reinterpret_cast<PyObject*>(code));
    if (entry == nullptr) [[unlikely]] {
      entry = off_the_clock(stream, [code] { return &note_code(code); });
    }
    if (site.code == nullptr && entry->note.is_users) site = {entry, python::byte_offset(from)};
    const CodeRole role = entry->note.role;
    if (role == CodeRole::kPlain) continue;
    if (role == CodeRole::kDataWorker || role == CodeRole::kPoolWorker) {
      (role == CodeRole::kDataWorker ? in_data_worker : in_pool_worker) = true;
      // A forked worker still has its parent's frames beyond this one, and they are not what it is doing.
      return;
    }
    PyObject* self = python::first_argument(from);
    if (!is_module(self)) continue;
    if (role == CodeRole::kHousekeeping) {
      entered_count = 0;
      kept_house = self;
    } else if (self != kept_house && entered_count < kMaxEntered &&
               (entered_count == 0 || entered[entered_count - 1] != self)) {
      entered[entered_count++] = self;
    }
  }
  reached_anchor = from == anchor;
}

}  // namespace opscope::torch
