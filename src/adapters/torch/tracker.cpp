#include "adapters/torch/tracker.h"

#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <string_view>
#include <utility>

#include "adapters/torch/input_shapes.h"
#include "adapters/torch/stack_survey.h"

namespace opscope::torch {
namespace {

using format::FrameKind;
using recorder::NodeId;

// The compiler runs operators on fake tensors. They keep their time, but must not pass for real ones.
constexpr const char* kTracedOperator = "(operators traced by the compiler)";

std::atomic<const Shim*> active_shim{nullptr};

const Shim* shim() { return active_shim.load(std::memory_order_acquire); }

}  // namespace

void use_shim(const Shim* shim) { active_shim = shim; }

Tracker::Tracker(recorder::SessionId session)
    : session_(session), lineage_(recorder::lineage()), scopes_(session), origins_(lineage_) {}

Tracker& Tracker::join(recorder::SessionId session) {
  if (current_ != nullptr && current_->lineage_ == recorder::lineage()) {
    current_->scopes_.continue_in(session);
    current_->session_ = session;
    current_->is_marked_worker_ = false;
    return *current_;
  }
  // A key's destructor runs after those of thread_local objects, which may still run operators.
  static const pthread_key_t key = [] {
    pthread_key_t created{};
    ::pthread_key_create(&created, [](void*) { delete std::exchange(current_, nullptr); });
    return created;
  }();
  delete std::exchange(current_, nullptr);
  current_ = new Tracker(session);
  ::pthread_setspecific(key, current_);
  return *current_;
}

void Tracker::seal_current() {
  if (current_ != nullptr && current_->session_ == recorder::active_session()) current_->stream().seal();
}

void Tracker::follow_ranges() {
  if (!scopes_.has_ranges()) return;
  scopes_.collect_mail();
  scopes_.switch_to(python::current_task(), python::outer_task);
}

// Autograd nodes made since the last call belong to the innermost scope. Going by the counter also catches
// nodes whose number no operator shows, such as CopySlices.
void Tracker::claim_autograd_nodes() {
  if (const Shim* torch = shim()) claim_autograd_nodes(torch->next_sequence_number());
}

void Tracker::claim_autograd_nodes(uint64_t next_number) {
  if (next_number > claimed_) {
    const Layer* layer = context().caller.layer;
    origins_.assign(shim() != nullptr ? shim()->thread_number() : static_cast<uint64_t>(::gettid()), claimed_,
                    next_number, {scopes_.top().node, layer == nullptr ? 0 : layer->index});
  }
  claimed_ = next_number;
}

NodeId Tracker::marker(NodeId parent, format::FrameFlag flag, NodeId origin) {
  return stream().child(parent, flag, [flag] { return format::Frame{.flags = flag}; }, origin);
}

NodeId Tracker::node_for(NodeId parent, const Layer& layer, const Site& site) {
  if (layer.root != nullptr) parent = node_for(parent, *layer.root, {});
  return stream().child(parent, mix(layer.identity, site.identity()),
                        [&] { return site.locate(layer.frame()); });
}

Module& Tracker::module_for(PyObject* object) {
  if (Module* module = ModuleNotes::instance().find(object)) return *module;
  return *off_the_clock(stream(), [object] { return &note_module(object); });
}

const Placement& Tracker::placement_for(Module& module, const Context& context, bool has_gil) {
  if (const Placement* known = known_placement(module, context.caller, has_gil)) return *known;
  return *off_the_clock(stream(), [&] { return &place(module, context.caller, context.site.identity()); });
}

// A module entered through `forward` or another method has no event, but it belongs in the path.
void Tracker::enter_methods(Place& place, const StackSurvey& survey, const PyObject* about_to_call) {
  Caller& caller = place.context.caller;
  const PyObject* running = caller.module == nullptr ? nullptr : caller.module->object.load();
  size_t remaining = 0;
  while (remaining < survey.entered_count && survey.entered[remaining] != running) ++remaining;
  while (remaining-- > 0) {
    if (survey.entered[remaining] == about_to_call) continue;
    Module& module = module_for(survey.entered[remaining]);
    if (module.note.wrapping != Wrapping::kNone || place.context.hides(module)) continue;
    const Placement& placement = placement_for(module, place.context, false);
    if (placement.encloses_caller) continue;
    place.parent = node_for(place.parent, *placement.layer, {});
    caller = {placement.layer, &module};
  }
}

Tracker::Place Tracker::locate(python::Position here, const PyObject* about_to_call) {
  claim_autograd_nodes();
  Place place{scopes_.top().node, context()};
  Context& inner = place.context;
  const python::Position anchor = std::exchange(inner.anchor, here);
  inner.mode &= ~kInEvaluation;
  if ((inner.mode & kInBackward) != 0) {
    // Python code that turns gradients back on during a backward node is running forward work again.
    const bool is_recomputed =
        (inner.mode & kGradWasOn) == 0 && here != anchor && shim() != nullptr && shim()->grad_is_enabled();
    if (!is_recomputed) return place;  // backward work keeps the line of its forward work
    place.parent = marker(place.parent, format::kRecompute, inner.origin.node);
    inner.mode &= ~kInBackward;
  }
  const StackSurvey survey(here, anchor, stream());
  if (survey.site.code != nullptr || !survey.reached_anchor) inner.site = survey.site;
  if (survey.in_data_worker && (inner.mode & kInDataWorker) == 0) {
    place.parent = marker(place.parent, format::kDataWorker);
    inner.mode |= kInDataWorker;
  }
  if ((survey.in_data_worker || survey.in_pool_worker) && !std::exchange(is_marked_worker_, true) &&
      ::gettid() == ::getpid()) {  // threads run these loops too
    recorder::set_process_flag(format::kWorker, true);
  }
  if (survey.entered_count > 0 && (inner.mode & kInCompiler) == 0)
    enter_methods(place, survey, about_to_call);
  return place;
}

// Finds the operator's node, and notes its shapes for the span that must begin next.
NodeId Tracker::prepare_operator(const Operator& op, NodeId parent, const Site& site, uint8_t flags,
                                 NodeId origin) {
  const std::string_view name(op.name);
  const auto describe = [&] {
    return site.locate({.kind = FrameKind::kOperator, .flags = flags, .name = name});
  };
  const NodeId node = stream().child(parent, mix(hash_text(name) + flags, site.identity()), describe, origin);
  if (op.input_words > 0) [[unlikely]] {
    const std::span inputs(op.inputs, op.input_words);
    stream().shapes(hash_text({reinterpret_cast<const char*>(inputs.data()), inputs.size_bytes()}),
                    [&] { return format_inputs(inputs, shim()->type_name); });
  }
  return node;
}

void Tracker::begin_operator(const Operator& op) {
  follow_ranges();
  const python::Position here = python::current_position();
  const Context& outer = context();
  const bool is_plain =
      op.role == Role::kOperator || (op.role == Role::kBackwardNode && (outer.mode & kInEvaluation) != 0);
  // Most operators are called by another, with no Python code between, and share its line and its layer.
  if (here == outer.anchor && is_plain && (outer.mode & kInCompiler) == 0) [[likely]] {
    scopes_.push_nested(op.token, prepare_operator(op, scopes_.top().node, {}));
  } else if (is_plain || (outer.mode & kInCompiler) != 0) {
    begin_located_operator(op, here);
  } else {
    begin_backward(op, here);
  }
}

void Tracker::begin_located_operator(const Operator& op, python::Position here) {
  if ((context().mode & kInTracedOperator) != 0) return;
  Place place = locate(here);
  if ((place.context.mode & kInCompiler) == 0) {
    if (op.name[0] == 'T' && std::string_view(op.name).starts_with("Torch-Compiled Region"))
      place.context.mode |= kInCompiledRegion;
    scopes_.push(op.token, prepare_operator(op, place.parent, place.context.site), place.context);
    return;
  }
  place.context.mode |= kInTracedOperator;
  scopes_.push(op.token, prepare_operator({.name = kTracedOperator}, place.parent, {}), place.context);
}

void Tracker::begin_backward(const Operator& op, python::Position here) {
  // AccumulateGrad has no forward work. The engine runs it right after the node that finished its gradient.
  Origin origin = op.backward_pass == last_backward_pass_ ? last_evaluated_ : Origin{};
  claim_autograd_nodes();
  if (op.sequence_number != kNoSequenceNumber) origin = origins_.find(op.forward_thread, op.sequence_number);

  Place place{scopes_.top().node, context()};
  if (origin.node == 0) {
    place = locate(here);
  } else {
    place.context = {.anchor = here, .caller = {layer_at(origin.layer), nullptr}};
  }
  Context& inner = place.context;
  const Site site = std::exchange(inner.site, {});
  inner.origin = origin;
  inner.backward_pass = op.backward_pass;
  inner.mode = kInBackward | (op.role == Role::kEvaluation ? kInEvaluation : 0);
  // A checkpoint's own node recomputes, even in a pass that builds a graph.
  if (shim() != nullptr && shim()->grad_is_enabled() &&
      std::string_view(op.name).find("Checkpoint") == std::string_view::npos) {
    inner.mode |= kGradWasOn;
  }
  scopes_.push(op.token, prepare_operator(op, place.parent, site, format::kBackward, origin.node), inner);
}

void Tracker::begin_dispatched_operator(const Operator& op, uint64_t next_sequence_number) {
  follow_ranges();
  const python::Position here = python::current_position();
  if (op.role == Role::kOperator || (context().mode & (kInCompiler | kInRecomputation)) != 0) {
    begin_located_operator(op, here);
  } else {
    Operator backward = op;
    backward.forward_thread = static_cast<uint64_t>(::gettid());
    begin_backward(backward, here);
  }
  claim_autograd_nodes(next_sequence_number);
}

bool Tracker::begin_module(PyObject* object, const void* token, bool is_body) {
  if ((context().mode & kInCompiler) != 0) return false;
  if (is_body && context().called != nullptr && context().called->object == object) return false;
  Module* module = ModuleNotes::instance().find(object);
  if (module == nullptr && !is_module(object)) return false;
  if (module == nullptr) module = &module_for(object);
  const Wrapping wrapping = module->note.wrapping;
  if (wrapping == Wrapping::kTransparent || context().hides(*module)) return false;
  if (wrapping == Wrapping::kStandIn) module = &module_for(unwrap(object));
  follow_ranges();
  if (context().called == module && context().called_through_wrapper) return false;

  Place place = locate(python::current_position(), module->object);
  Context& inner = place.context;
  const Layer* layer = placement_for(*module, inner, true).layer;
  inner.caller = {layer, module};
  inner.called = module;
  inner.called_through_wrapper = wrapping == Wrapping::kStandIn;
  scopes_.push(token, node_for(place.parent, *layer, inner.site), inner);
  return true;
}

void Tracker::begin_range(const std::shared_ptr<recorder::Range>& range, bool detached) {
  follow_ranges();
  range->task = python::current_task();
  Place place = locate(python::current_position());
  Context& inner = place.context;
  const Site site = inner.site;
  // The frame that opens a range moves on, so what runs inside is still placed from the enclosing call.
  inner.anchor = context().anchor;
  inner.site = context().site;
  if ((range->flags & format::kCompile) != 0) inner.mode |= kInCompiler;
  const NodeId node = stream().child(place.parent, mix(range->identity(), site.identity()),
                                     [&] { return site.locate(range->frame()); });
  scopes_.push_range(range, node, inner, detached);
}

void Tracker::begin_recomputation(const void* token, const Bookmark& bookmark) {
  if ((context().mode & kInCompiler) != 0) return;
  claim_autograd_nodes();
  const Origin origin = bookmark.lineage == lineage_ ? bookmark.origin : Origin{};
  scopes_.push_without_event(token, marker(scopes_.top().node, format::kRecompute, origin.node),
                             {.anchor = python::current_position(),
                              .caller = {layer_at(origin.layer), nullptr},
                              .mode = kInRecomputation});
}

void Tracker::end(const void* token) {
  const uint64_t now = recorder::ticks();
  if (scopes_.has_ranges()) scopes_.collect_mail();
  // A nested operator's nodes can wait for its outermost one, which has the same line and layer.
  if (!scopes_.top().shares_state) {
    claim_autograd_nodes();
    if ((context().mode & kInBackward) != 0) {
      last_evaluated_ = context().origin;
      last_backward_pass_ = context().backward_pass;
    }
  }
  scopes_.pop(token, now);
}

void Tracker::end_range(recorder::Range& range) {
  const uint64_t now = recorder::ticks();
  follow_ranges();
  claim_autograd_nodes();
  scopes_.pop(&range, now);
}

bool Tracker::owns(const recorder::Range& range) {
  return current_ != nullptr && current_->scopes_.owns(range);
}

Bookmark Tracker::bookmark() {
  follow_ranges();
  const Place place = locate(python::current_position());
  const Layer* layer = place.context.caller.layer;
  const Site& site = place.context.site;
  const NodeId node = stream().child(place.parent, mix(0, site.identity()), [&] { return site.locate({}); });
  return {lineage_, {node, layer == nullptr ? 0 : layer->index}};
}

void Tracker::mark_step() { stream().note(format::Note::kStep, 0, recorder::ticks()); }

}  // namespace opscope::torch
