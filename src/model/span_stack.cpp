#include "model/span_stack.h"

#include <functional>
#include <utility>

namespace opscope::model {

SpanBatch::SpanBatch(Fold& fold) : fold_(fold), depths_(std::ranges::max(fold.group_of_path) + 1) {}

void SpanBatch::flush() {
  if (next_ != spans_.data()) fold_.add({spans_.data(), std::exchange(next_, spans_.data())});
}

GroupId SpanBatch::refine(GroupId group, StringId shapes, int64_t begin_ns) {
  group = fold_.refine(group, shapes, begin_ns);
  if (group >= depths_.size()) depths_.resize(size_t{group} * 2);
  return group;
}

SpanStack::SpanStack(SpanBatch& batch, Window window)
    : batch_(&batch),
      group_of_path_(batch.fold().group_of_path.data()),
      window_(window),
      refines_(batch.fold().refines),
      looks_at_each_event_(refines_ || window != Window{}),
      stack_(16),
      top_(stack_.data()) {}

void SpanStack::grow() {
  const size_t size = stack_.size();
  stack_.resize(size * 2);
  top_ = &stack_[size - 1];
}

// The thread's own entry if there is no such span.
SpanStack::Open& SpanStack::find(uint64_t serial) {
  if (const auto waiting = suspended_.find(serial); waiting != suspended_.end()) return waiting->second.span;
  Open* span = top_;
  while (span->serial != 0 && span->serial != serial) --span;
  return *span;
}

bool SpanStack::has_child(const Open& span) const {
  const bool is_below_top =
      std::less_equal{}(stack_.data(), &span) && std::less{}(&span, static_cast<const Open*>(top_));
  return span.suspended_children > 0 || is_below_top;
}

// Self time accrues only while a span has no open child.
void SpanStack::adopt(Open& parent, int64_t at) {
  if (!has_child(parent)) parent.self_ns += at;
  ++parent.suspended_children;
}

void SpanStack::release(Open& parent, int64_t at) {
  --parent.suspended_children;
  if (!has_child(parent)) parent.self_ns -= at;
}

bool SpanStack::suspend() {
  if (top_->serial == 0) return false;
  const Open& span = *top_--;
  --batch_->depth_of(span.group);
  ++top_->suspended_children;
  suspended_.emplace(span.serial, Suspended{span, top_->serial});
  return true;
}

bool SpanStack::resume(int64_t now_ns, uint64_t serial) {
  const auto waiting = suspended_.extract(serial);
  if (waiting.empty()) return false;
  const int64_t at = now_ns - overhead_ns_;
  release(find(waiting.mapped().parent), at);
  if (!has_child(*top_)) top_->self_ns += at;
  push() = waiting.mapped().span;
  ++batch_->depth_of(top_->group);
  return true;
}

bool SpanStack::end_anywhere(int64_t now_ns, uint64_t serial) {
  if (serial == 0 || find(serial).serial != serial) return false;
  while (!suspended_.contains(serial)) suspend();
  const auto waiting = suspended_.extract(serial);
  const Open& span = waiting.mapped().span;
  Open& parent = find(waiting.mapped().parent);
  const int64_t at = now_ns - overhead_ns_;
  // Children that outlive the span pass to its parent.
  for (auto each = suspended_.begin(); span.suspended_children > 0 && each != suspended_.end(); ++each) {
    if (each->second.parent != serial) continue;
    each->second.parent = parent.serial;
    adopt(parent, at);
  }
  release(parent, at);
  const int64_t self_ns = span.self_ns + (span.suspended_children == 0 ? at : 0);
  batch_->add({span.begin_ns, now_ns, at - span.begin_at, self_ns, span.group, span.nested});
  return true;
}

Charge SpanStack::charge(PathId path, int64_t at_ns, const Paths& paths) {
  const auto group_of = [&](PathId each, StringId shapes) {
    const GroupId group = group_of_path_[each];
    return refines_ && group != 0 ? batch_->refine(group, shapes, at_ns) : group;
  };
  const PathId operator_path = paths.operator_of(path);
  const Open* launcher = nullptr;
  enclosing_.clear();
  for (const Open* span = top_; span->serial != 0; --span) {
    if (launcher == nullptr && operator_path != kRoot && span->path == operator_path) launcher = span;
    if (span->group != 0 && !span->nested) enclosing_.push_back(span->group);
  }
  const GroupId own =
      is_device(paths[path].kind) ? group_of(path, launcher == nullptr ? 0 : launcher->shapes) : 0;
  if (launcher != nullptr) return {own, launcher->group, enclosing_};
  for (PathId frame = operator_path; frame != kRoot; frame = paths[frame].parent) {
    const GroupId group = group_of(frame, 0);
    if (group != 0 && std::ranges::find(enclosing_, group) == enclosing_.end()) enclosing_.push_back(group);
  }
  return {own, group_of(operator_path, 0), enclosing_};
}

void SpanStack::launch(const DeviceWork& work, const Paths& paths) {
  if (!window_.holds(work.launch_ns == kNoLaunch ? work.begin_ns : work.launch_ns)) return;
  batch_->fold().add_device(work, charge(work.path, work.launch_ns, paths));
}

void SpanStack::allocate(const Allocation& allocation, const Paths& paths, PathId site) {
  if (!window_.holds(allocation.at_ns)) return;
  batch_->fold().add_allocation(allocation, charge(site, allocation.at_ns, paths));
}

int64_t SpanStack::self_so_far(int64_t now_ns) const {
  return top_->self_ns + (has_child(*top_) ? 0 : now_ns - overhead_ns_);
}

void SpanStack::add_child(PathId path, StringId shapes, int64_t begin_ns, int64_t end_ns, int64_t total_ns) {
  GroupId group = window_.holds(begin_ns) ? group_of_path_[path] : 0;
  if (refines_ && group != 0) group = batch_->refine(group, shapes, begin_ns);
  batch_->add({begin_ns, end_ns, total_ns, total_ns, group, batch_->depth_of(group) > 0});
}

void SpanStack::add_past(int64_t now_ns, PathId path, int64_t begin_ns, int64_t end_ns, int64_t inside_ns) {
  top_->self_ns -= std::max<int64_t>(std::min(inside_ns, self_so_far(now_ns)), 0);
  add_child(path, 0, begin_ns, end_ns, end_ns - begin_ns);
}

void SpanStack::give_self_time(int64_t now_ns, PathId child) {
  const int64_t self_ns = self_so_far(now_ns);
  top_->self_ns -= self_ns;
  add_child(child, top_->shapes, top_->begin_ns, now_ns, self_ns);
}

bool SpanStack::count(const CounterValues& values, int64_t now_ns, const Paths& paths) {
  const Open* span = top_;
  while (span->serial != 0 && paths[span->path].kind != Kind::kOp) --span;
  if (span->serial == 0 || !window_.holds(span->begin_ns)) return false;
  batch_->fold().add_counts({span->path, values}, charge(span->path, now_ns, paths));
  return true;
}

void SpanStack::suspend_all() {
  while (suspend()) {
  }
}

void SpanStack::end_all(int64_t now_ns) {
  suspend_all();
  std::vector<uint64_t> serials;
  serials.reserve(suspended_.size());
  for (const auto& [serial, waiting] : suspended_) serials.push_back(serial);
  std::ranges::sort(serials, std::greater{});
  for (const uint64_t serial : serials) end_anywhere(now_ns, serial);
}

std::vector<PathId> SpanStack::innermost_open() const {
  std::vector<PathId> paths;
  const auto consider = [&](const Open& span) {
    if (span.serial != 0 && !has_child(span) && window_.holds(span.begin_ns)) paths.push_back(span.path);
  };
  consider(*top_);
  for (const auto& [serial, waiting] : suspended_) consider(waiting.span);
  std::ranges::sort(paths);
  return paths;
}

}  // namespace opscope::model
