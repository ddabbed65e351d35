#include "importers/recording/process.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "format/events.h"

namespace opscope::importers::recording {
namespace {

// Plays one thread's records into a SpanStack.
class ThreadPlayer {
 public:
  ThreadPlayer(const RecordedProcess& process, std::span<const model::PathId> path_of_node,
               model::SpanBatch& batch, model::Window window, model::Report& report)
      : process_(&process),
        path_of_node_(path_of_node),
        clock_(process.file),
        batch_(&batch),
        window_(window),
        report_(&report),
        stack_(batch, window) {}

  void play(const std::vector<format::Chunk>& chunks, format::ProcessFile::Reader& reader,
            const model::Advance& advance) {
    uint32_t expected = 0;
    for (const format::Chunk& chunk : chunks) {
      offset_ = chunk.offset;
      const auto records = reader.records(chunk);
      // The next whole chunk then shows a gap.
      if (!records || chunk.header.sequence < expected || chunk.header.base_ticks < last_ticks_) {
        skip("damaged chunks");
        continue;
      }
      if (chunk.header.sequence != expected) {
        skip("gaps in a thread's events");
        stack_.end_all(last_ns());
      }
      expected = chunk.header.sequence + 1;
      stack_.set_begun(chunk.header.spans_before);
      if (last_ticks_ == 0) first_ns_ = clock_.ns_at(chunk.header.base_ticks);
      last_ticks_ = chunk.header.base_ticks;
      play_records(*records);
      advance(chunk.header.size);
    }
  }

  void begin(uint64_t ticks, uint64_t node) {
    const model::PathId path = node < path_of_node_.size() ? path_of_node_[node] : model::kRoot;
    if (path == model::kRoot) [[unlikely]] {
      skip("events whose path was lost");
    }
    stack_.begin(ns_at(ticks), path, std::exchange(shapes_, 0));
  }

  void end(uint64_t ticks) { expect_span(stack_.end(ns_at(ticks))); }

  [[gnu::noinline]] void note(uint64_t ticks, format::Note note, uint64_t value) {
    const int64_t now_ns = ns_at(ticks);
    const bool in_window = window_.holds(now_ns);
    switch (note) {
      case format::Note::kSuspend:
        return expect_span(stack_.suspend());
      case format::Note::kResume:
        return expect_span(stack_.resume(now_ns, value));
      case format::Note::kEndSuspended:
        return expect_span(stack_.end_anywhere(now_ns, value));
      case format::Note::kOverhead: {
        const int64_t taken_ns = ns_at(ticks + value) - now_ns;
        stack_.add_overhead(taken_ns);
        report_->overhead_ns += in_window ? taken_ns : 0;
        return;
      }
      case format::Note::kShapes:
        shapes_ = process_->definitions.text_of(value);
        return;
      case format::Note::kStep:
        if (in_window) batch_->fold().mark_step(now_ns);
        return;
    }
    skip("records of an unknown type");
  }

  // Ends the spans that other threads ended after this one's last record.
  void apply_remote_ends(format::StreamId stream) {
    std::vector<std::pair<uint64_t, format::SpanId>> ends;
    auto [each, stop] = process_->definitions.remote_ends().equal_range(stream);
    for (; each != stop && !stack_.empty(); ++each) ends.emplace_back(each->second.ticks, each->second.span);
    std::ranges::sort(ends);
    for (const auto& [ticks, span] : ends) {
      const uint64_t at = std::max(ticks, last_ticks_);
      if (stack_.end_anywhere(clock_.ns_at(at), span)) last_ticks_ = at;
    }
  }

  model::SpanStack& stack() { return stack_; }
  bool has_records() const { return last_ticks_ != 0; }
  int64_t first_ns() const { return first_ns_; }
  int64_t last_ns() const { return clock_.ns_at(last_ticks_); }

 private:
  [[gnu::noinline, gnu::flatten]] void play_records(std::span<const uint8_t> records) {
    if (!format::decode_events(records, last_ticks_, *this)) skip("cut records");
  }

  int64_t ns_at(uint64_t ticks) {
    last_ticks_ = ticks;
    return clock_.ns_at(ticks);
  }

  void expect_span(bool found) {
    if (!found) [[unlikely]] {
      skip("ends with no beginning");
    }
  }

  [[gnu::noinline]] void skip(const char* reason) {
    report_->skip(reason, process_->file.path().filename().string(), offset_);
  }

  const RecordedProcess* process_;
  std::span<const model::PathId> path_of_node_;
  Clock clock_;
  model::SpanBatch* batch_;
  model::Window window_;
  model::Report* report_;
  model::SpanStack stack_;
  uint64_t offset_ = 0;
  uint64_t last_ticks_ = 0;
  int64_t first_ns_ = 0;
  model::StringId shapes_ = 0;
};

}  // namespace

Clock::Clock(const format::ProcessFile& file) {
  const format::ClockAnchor& first = file.header().first_anchor;
  const format::ClockAnchor& last = file.last_anchor();
  base_ticks_ = first.ticks;
  base_ns_ =
      static_cast<uint64_t>(first.monotonic_ns) + static_cast<uint64_t>(file.header().realtime_offset_ns);
  double whole = 0;
  fraction_per_tick_ =
      static_cast<uint64_t>(std::ldexp(std::modf(format::ns_per_tick(first, last), &whole), 64));
  ns_per_tick_ = static_cast<uint64_t>(whole);
}

bool RecordedProcess::read(model::SpanBatch& batch, const std::optional<format::TickWindow>& ticks,
                           model::Report& report, const model::Advance& advance) const {
  model::Window window;
  if (ticks) {
    const Clock clock(file);
    const uint64_t first = file.header().first_anchor.ticks;
    window = {clock.ns_at(std::max(ticks->from, first)), clock.ns_at(std::max(ticks->to, first))};
  }
  const auto on_thread = [&](uint32_t thread_id, const auto& work) {
    batch.fold().begin_thread({&identity, thread_id});
    work();
    batch.flush();
    batch.fold().end_thread();
  };

  // Spans left open end at the process's last timestamp, which is known only after all its threads are read.
  std::vector<std::pair<uint32_t, ThreadPlayer>> unfinished;
  int64_t last_ns = INT64_MIN;
  const std::vector<model::PathId> path_of_node = definitions.paths_by_node();
  format::ProcessFile::Reader reader(file);
  for (const auto& [stream, chunks] : file.streams()) {
    if (stream == format::kDefinitionsStream) continue;
    ThreadPlayer player(*this, path_of_node, batch, window, report);
    on_thread(chunks.front().header.thread_id, [&] {
      player.play(chunks, reader, advance);
      player.apply_remote_ends(stream);
      player.stack().suspend_all();
    });
    if (!player.has_records()) continue;
    ++report.threads;
    last_ns = std::max(last_ns, player.last_ns());
    report.first_ns = std::min(report.first_ns, std::max(player.first_ns(), window.from_ns));
    if (!player.stack().empty()) unfinished.emplace_back(chunks.front().header.thread_id, std::move(player));
  }
  report.last_ns = std::max(report.last_ns, std::min(last_ns, window.to_ns));

  bool was_running = false;
  for (auto& [thread_id, player] : unfinished) {
    for (const model::PathId path : player.stack().innermost_open()) {
      was_running = true;
      if (path != model::kRoot) report.running_at_end.push_back(path);
    }
    on_thread(thread_id, [&] { player.stack().end_all(last_ns); });
  }
  return was_running;
}

}  // namespace opscope::importers::recording
