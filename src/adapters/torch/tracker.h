#pragma once

#include <memory>
#include <string>

#include "adapters/python/frames.h"
#include "adapters/torch/code_notes.h"
#include "adapters/torch/layers.h"
#include "adapters/torch/origins.h"
#include "adapters/torch/shim/bridge.h"
#include "recorder/scope_stack.h"

namespace opscope::torch {

struct StackSurvey;

// The shim that trackers ask about autograd. Null in the fallback mode, and before torch is imported.
void use_shim(const Shim* shim);

// Where a checkpointed function was first run.
struct Bookmark {
  uint32_t lineage = 0;
  Origin origin;
};

// Follows one thread through operators, modules and ranges, and works out the path of each.
class Tracker {
 public:
  // Runs `work` on the calling thread's tracker if a recording is on. No failure gets past this.
  template <class Work>
  static void with_current(const Work& work) {
    const recorder::SessionId session = recorder::active_session();
    if (session == 0) return;
    recorder::guarded([&] {
      Tracker* tracker = current_;
      work(tracker != nullptr && tracker->session_ == session ? *tracker : join(session));
    });
  }

  // Checksums what this thread has recorded. Other threads do that as they exit.
  static void seal_current();

  // Whether the calling thread began `range`.
  static bool owns(const recorder::Range& range);

  void begin_operator(const Operator& op);
  // For the fallback mode, which sees an operator only once autograd has numbered it.
  void begin_dispatched_operator(const Operator& op, uint64_t next_sequence_number);
  // Returns whether it began a scope. Needs the GIL.
  bool begin_module(PyObject* module, const void* token, bool is_body);
  void begin_range(const std::shared_ptr<recorder::Range>& range, bool detached);
  void begin_recomputation(const void* token, const Bookmark& bookmark);
  void end(const void* token);
  void end_range(recorder::Range& range);

  Bookmark bookmark();
  void mark_step();

 private:
  enum Mode : uint8_t {
    kInBackward = 1,
    kGradWasOn = 2,  // when the backward node began, so that grad mode is no sign of recomputation
    kInCompiler = 4,
    kInTracedOperator = 8,
    kInDataWorker = 16,
    kInEvaluation = 32,
    kInRecomputation = 64,
    kInCompiledRegion = 128,
  };

  // What a scope hands on to those inside it.
  struct Context {
    python::Position anchor;  // where the innermost call began; `site` and `caller` sum up the frames beyond
    Site site;
    Caller caller;
    const Module* called = nullptr;  // the innermost module that has an event
    Origin origin;
    int32_t backward_pass = 0;
    uint8_t mode = 0;
    bool called_through_wrapper = false;

    // The graphs that compiled code runs are modules, but no layers of the user's.
    bool hides(const Module& module) const {
      return module.note.may_be_generated && (mode & (kInCompiledRegion | kInBackward)) != 0;
    }
  };

  // Where a new scope goes.
  struct Place {
    recorder::NodeId parent;
    Context context;
  };

  explicit Tracker(recorder::SessionId session);
  static Tracker& join(recorder::SessionId session);

  recorder::ThreadStream& stream() { return scopes_.stream(); }
  const Context& context() const { return scopes_.top().state; }

  void follow_ranges();
  void claim_autograd_nodes();
  void claim_autograd_nodes(uint64_t next_number);
  Place locate(python::Position here, const PyObject* about_to_call = nullptr);
  void enter_methods(Place& place, const StackSurvey& survey, const PyObject* about_to_call);
  Module& module_for(PyObject* object);
  const Placement& placement_for(Module& module, const Context& context, bool has_gil);
  recorder::NodeId node_for(recorder::NodeId parent, const Layer& layer, const Site& site);
  recorder::NodeId marker(recorder::NodeId parent, format::FrameFlag flag, recorder::NodeId origin = 0);
  recorder::NodeId prepare_operator(const Operator& op, recorder::NodeId parent, const Site& site,
                                    uint8_t flags = 0, recorder::NodeId origin = 0);
  void begin_located_operator(const Operator& op, python::Position here);
  void begin_backward(const Operator& op, python::Position here);

  static inline thread_local Tracker* current_ = nullptr;

  recorder::SessionId session_;
  uint32_t lineage_;
  recorder::ScopeStack<Context> scopes_;
  Origins origins_;
  uint64_t claimed_ = kNoSequenceNumber;  // the first autograd number that has no origin yet
  Origin last_evaluated_;
  int32_t last_backward_pass_ = -1;
  bool is_marked_worker_ = false;
};

}  // namespace opscope::torch
