#pragma once

#include <algorithm>
#include <atomic>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "recorder/thread_stream.h"

namespace opscope::recorder {

// Identifies one of the activities that take turns on a thread, such as an asyncio task. Null is the thread.
using TaskId = const void*;

// A scope that need not nest: it can outlive its parent, wait while other tasks run, and end on any thread.
struct Range {
  std::string name;
  uint8_t flags = 0;
  TaskId task = nullptr;

  // Set by ScopeStack.
  SessionId session = 0;
  format::StreamId stream = 0;
  SpanId span = 0;
  std::shared_ptr<std::atomic<bool>> owner_has_mail;
  std::atomic<uint64_t> ended_at{0};

  uint64_t identity() const { return mix(hash_text(name), ~uint64_t{flags}); }
  format::Frame frame() const { return {.kind = format::FrameKind::kRange, .flags = flags, .name = name}; }

  // Ends the range from a thread other than its own.
  void end_remotely() {
    const uint64_t now = ticks();
    ended_at = now;
    *owner_has_mail = true;
    define_remote_end(session, {stream, span, now});
  }
};

// The open scopes of one thread, kept in step with its stream. `State` is what an adapter carries from a
// scope to those inside it.
template <class State>
class ScopeStack {
 public:
  struct Scope {
    const void* token;
    SpanId span;  // 0: part of the path but no event, as are the scopes that a forked child inherits
    NodeId node;
    bool shares_state;  // with its parent
    Range* range;
    State state;
  };

  explicit ScopeStack(SessionId session) : stream_(std::make_unique<ThreadStream>(session)) {
    scopes_.push_back({});
  }

  ThreadStream& stream() { return *stream_; }
  const Scope& top() const { return scopes_.back(); }
  bool has_ranges() const { return !ranges_.empty(); }
  bool owns(const Range& range) const { return range.owner_has_mail == mail_; }

  void push(const void* token, NodeId node, const State& state) {
    push_without_event(token, node, state);
    scopes_.back().span = stream_->begin(node);
  }

  void push_nested(const void* token, NodeId node) {
    scopes_.push_back({token, 0, node, true, nullptr, top().state});
    scopes_.back().span = stream_->begin(node);
  }

  void push_without_event(const void* token, NodeId node, const State& state) {
    scopes_.push_back({token, 0, node, false, nullptr, state});
  }

  // A detached range is no parent to what follows: its work goes on elsewhere.
  void push_range(const std::shared_ptr<Range>& range, NodeId node, const State& state, bool detached) {
    push(range.get(), node, state);
    scopes_.back().range = range.get();
    range->session = stream_->session();
    range->stream = stream_->id();
    range->span = top().span;
    range->owner_has_mail = mail_;
    ranges_.emplace(range.get(), range);
    task_known_ = false;
    if (!detached) return;
    range->task = range.get();
    suspend_top();
  }

  // Ends the scope, wherever it is. One that began before the session did is not found, and ignored.
  void pop(const void* token, uint64_t now) {
    if (top().token == token && top().range == nullptr) [[likely]] {
      const SpanId span = top().span;
      scopes_.pop_back();
      if (span != 0) stream_->end(now);
    } else {
      end_anywhere(token, now);
    }
  }

  // Catches up with ranges that other threads have ended.
  void collect_mail() {
    if (mail_->load(std::memory_order_relaxed) && mail_->exchange(false)) end_remotely_ended();
  }

  // Keeps only the running tasks' ranges on the stack. `outer(task)` is the task that `task` interrupted.
  template <class Outer>
  void switch_to(TaskId task, const Outer& outer) {
    if (task_known_ && task == task_) return;
    task_ = task;
    task_known_ = true;
    std::vector<TaskId> running;
    for (TaskId each = task; each != nullptr; each = outer(each)) running.push_back(each);
    while (top().range != nullptr && top().range->task != nullptr &&
           std::ranges::find(running, top().range->task) == running.end()) {
      suspend_top();
    }
    std::for_each(running.rbegin(), running.rend(), [this](TaskId each) { resume(each); });
  }

  // Carries on in a forked child. Open scopes stay in the path, but their events are the parent's.
  void continue_in(SessionId session) {
    stream_ = std::make_unique<ThreadStream>(session);
    for (Scope& scope : scopes_) scope.span = 0;
    for (auto& [task, scopes] : suspended_) {
      for (Scope& scope : scopes) scope.span = 0;
    }
  }

 private:
  void note(const Scope& scope, format::Note note, uint64_t now) {
    if (scope.span != 0) stream_->note(note, scope.span, now);
  }

  void suspend_top() {
    note(top(), format::Note::kSuspend, ticks());
    suspended_[top().range->task].push_back(top());
    scopes_.pop_back();
  }

  void resume(TaskId task) {
    const auto waiting = suspended_.extract(task);
    if (waiting.empty()) return;
    std::for_each(waiting.mapped().rbegin(), waiting.mapped().rend(), [this](const Scope& scope) {
      note(scope, format::Note::kResume, ticks());
      scopes_.push_back(scope);
    });
  }

  void end_anywhere(const void* token, uint64_t now) {
    const auto is_it = [token](const Scope& scope) { return scope.token == token; };
    const auto range = ranges_.find(token);
    if (const auto found = std::find_if(scopes_.rbegin(), scopes_.rend() - 1, is_it);
        found != scopes_.rend() - 1) {
      end_at_depth(static_cast<size_t>(scopes_.rend() - found) - 1, now);
    } else if (range != ranges_.end()) {
      const auto waiting = suspended_.find(range->second->task);
      const auto scope = std::ranges::find_if(waiting->second, is_it);
      note(*scope, format::Note::kEndSuspended, now);
      waiting->second.erase(scope);
      if (waiting->second.empty()) suspended_.erase(waiting);
    }
    if (range != ranges_.end()) ranges_.erase(range);
  }

  void end_at_depth(size_t depth, uint64_t now) {
    for (size_t above = scopes_.size() - 1; above > depth; --above) {
      note(scopes_[above], format::Note::kSuspend, now);
    }
    if (scopes_[depth].span != 0) stream_->end(now);
    scopes_.erase(scopes_.begin() + static_cast<ptrdiff_t>(depth));
    for (size_t above = depth; above < scopes_.size(); ++above) {
      Scope& scope = scopes_[above];
      note(scope, format::Note::kResume, now);
      if (scope.range == nullptr) continue;
      // What runs in this range from now on is no longer inside the scope that ended.
      const Scope& parent = scopes_[above - 1];
      scope.node = stream_->child(parent.node, scope.range->identity(), [&] { return scope.range->frame(); });
      scope.state = parent.state;
    }
  }

  void end_remotely_ended() {
    std::vector<std::pair<uint64_t, const void*>> ended;
    for (const auto& [token, range] : ranges_) {
      if (const uint64_t at = range->ended_at; at != 0) ended.emplace_back(at, token);
    }
    std::ranges::sort(ended);
    for (const auto& [at, token] : ended) end_anywhere(token, at);
  }

  std::unique_ptr<ThreadStream> stream_;
  std::vector<Scope> scopes_;  // the first stands for the root
  std::unordered_map<const void*, std::shared_ptr<Range>> ranges_;
  std::unordered_map<TaskId, std::vector<Scope>> suspended_;  // innermost first
  std::shared_ptr<std::atomic<bool>> mail_ = std::make_shared<std::atomic<bool>>(false);
  TaskId task_ = nullptr;
  bool task_known_ = false;
};

}  // namespace opscope::recorder
