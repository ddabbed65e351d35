#include "model/span_stack.h"

#include <functional>
#include <utility>

namespace opscope::model {

SpanBatch::SpanBatch(Fold& fold) : fold_(fold) {}

void SpanBatch::flush() {
  if (size_ > 0) fold_.add({spans_.data(), std::exchange(size_, 0)});
}

SpanStack::Open& SpanStack::find(uint64_t serial) {
  if (const auto waiting = suspended_.find(serial); waiting != suspended_.end()) return waiting->second.span;
  size_t depth = depth_;
  while (depth > 0 && stack_[depth].serial != serial) --depth;
  return stack_[depth];
}

void SpanStack::hand_children_over(Open& span, Open& parent, int64_t at) {
  for (auto& [serial, child] : suspended_) {
    if (child.parent != span.serial) continue;
    child.parent = parent.serial;
    parent.gain_child(at);
  }
  span.self_ns -= at;
}

bool SpanStack::suspend() {
  if (depth_ == 0) return false;
  const Open& span = stack_[depth_--];
  --batch_->depth_of(span.group);
  suspended_.emplace(span.serial, Suspended{span, stack_[depth_].serial});
  return true;
}

bool SpanStack::resume(int64_t now_ns, uint64_t serial) {
  const auto waiting = suspended_.extract(serial);
  if (waiting.empty()) return false;
  const int64_t at = now_ns - overhead_ns_;
  find(waiting.mapped().parent).lose_child(at);
  stack_[depth_].gain_child(at);
  if (++depth_ == stack_.size()) stack_.resize(stack_.size() * 2);
  stack_[depth_] = waiting.mapped().span;
  ++batch_->depth_of(stack_[depth_].group);
  return true;
}

bool SpanStack::end_anywhere(int64_t now_ns, uint64_t serial) {
  if (serial == 0 || find(serial).serial != serial) return false;
  while (!suspended_.contains(serial)) suspend();
  auto waiting = suspended_.extract(serial);
  finish(waiting.mapped().span, find(waiting.mapped().parent), now_ns - overhead_ns_);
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
    if (span.children == 0 && span.begin_ns >= window_.from_ns && span.begin_ns <= window_.to_ns) {
      paths.push_back(span.path);
    }
  };
  if (depth_ > 0) consider(stack_[depth_]);
  for (const auto& [serial, waiting] : suspended_) consider(waiting.span);
  std::ranges::sort(paths);
  return paths;
}

}  // namespace opscope::model
