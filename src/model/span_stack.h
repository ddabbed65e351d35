#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <limits>
#include <unordered_map>
#include <vector>

#include "model/fold.h"

namespace opscope::model {

// Only events that begin in this interval count.
struct Window {
  int64_t from_ns = std::numeric_limits<int64_t>::min();
  int64_t to_ns = std::numeric_limits<int64_t>::max();
};

// Collects finished spans and hands them to a fold in batches. Threads take turns with one of these.
class SpanBatch {
 public:
  explicit SpanBatch(Fold& fold);

  Fold& fold() { return fold_; }

  void add(const Span& span) {
    spans_[size_] = span;
    size_ += span.group != 0 ? 1 : 0;
    if (size_ == spans_.size()) flush();
  }

  void flush();

  // How many spans of the group are on the current thread's stack.
  uint32_t& depth_of(GroupId group) {
    if (group >= depths_.size()) [[unlikely]] {
      depths_.resize((size_t{group} * 2) + 1);
    }
    return depths_[group];
  }

 private:
  Fold& fold_;
  std::vector<uint32_t> depths_;
  size_t size_ = 0;
  std::array<Span, 512> spans_{};
};

// Turns one thread's begins and ends into spans: the one copy of the rules for self time and nesting.
// Times must not decrease. Spans are named by the order of their begins, counting from 1.
class SpanStack {
 public:
  SpanStack(SpanBatch& batch, Window window) : batch_(&batch), window_(window), stack_(16) {}

  void begin(int64_t now_ns, PathId path, StringId shapes = 0) {
    Fold& fold = batch_->fold();
    GroupId group = now_ns >= window_.from_ns && now_ns <= window_.to_ns ? fold.group_of_path[path] : 0;
    if (fold.refines && group != 0) group = fold.refine(group, shapes, now_ns);
    const int64_t at = now_ns - overhead_ns_;
    stack_[depth_].gain_child(at);
    if (++depth_ == stack_.size()) [[unlikely]] {
      stack_.resize(stack_.size() * 2);
    }
    stack_[depth_] = {.begin_ns = now_ns,
                      .begin_at = at,
                      .self_ns = -at,
                      .serial = ++begun_,
                      .path = path,
                      .group = group,
                      .children = 0,
                      .nested = batch_->depth_of(group)++ > 0};
  }

  // Each of these returns false, and does nothing, if there is no such span.
  bool end(int64_t now_ns) {
    if (depth_ == 0) [[unlikely]] {
      return false;
    }
    Open& span = stack_[depth_--];
    --batch_->depth_of(span.group);
    finish(span, stack_[depth_], now_ns - overhead_ns_);
    return true;
  }
  bool suspend();
  bool resume(int64_t now_ns, uint64_t serial);
  bool end_anywhere(int64_t now_ns, uint64_t serial);

  void end_all(int64_t now_ns);
  void add_overhead(int64_t duration_ns) { overhead_ns_ += duration_ns; }

  // For a source that lost events, so that later serials still match.
  void set_begun(uint64_t count) { begun_ = count; }

  bool empty() const { return depth_ == 0 && suspended_.empty(); }

  // The paths of the open spans that have no open child.
  std::vector<PathId> innermost_open() const;

  // Takes every span off the stack, so that another thread can use the batch before these are ended.
  void suspend_all();

 private:
  struct Open {
    int64_t begin_ns;
    int64_t begin_at;  // on the clock that stops during overhead, as are the other `at` values
    int64_t self_ns;   // while it has no child: less the time from which it is accruing
    uint64_t serial;
    PathId path;
    GroupId group;
    uint32_t children;
    bool nested;

    void gain_child(int64_t at) { self_ns += children++ == 0 ? at : 0; }
    void lose_child(int64_t at) { self_ns -= --children == 0 ? at : 0; }
  };

  struct Suspended {
    Open span;
    uint64_t parent;
  };

  void finish(Open& span, Open& parent, int64_t at) {
    if (span.children != 0) [[unlikely]] {
      hand_children_over(span, parent, at);
    }
    parent.lose_child(at);
    batch_->add(
        {span.begin_ns, at + overhead_ns_, at - span.begin_at, span.self_ns + at, span.group, span.nested});
  }

  void hand_children_over(Open& span, Open& parent, int64_t at);
  Open& find(uint64_t serial);

  SpanBatch* batch_;
  Window window_;
  std::vector<Open> stack_;  // the first stands for the thread, with serial 0
  size_t depth_ = 0;
  std::unordered_map<uint64_t, Suspended> suspended_;
  uint64_t begun_ = 0;
  int64_t overhead_ns_ = 0;
};

}  // namespace opscope::model
