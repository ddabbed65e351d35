#include "importers/executorch/timeline.h"

#include <algorithm>
#include <cmath>
#include <tuple>

namespace opscope::importers::executorch {
namespace {

constexpr double kNanosecondRate = 1e9;
constexpr uint64_t kWrapTicks = uint64_t{1} << 32;
constexpr long double kLatestNs = 0x1p61L;  // a sum of three such times still fits

// Method::step has the ids of the instruction that it runs, but lies around it.
bool is_of_instruction(const DumpEvent& event) {
  const bool is_method =
      !event.is_delegated && (event.name.starts_with("Method::") || event.name.starts_with("Program::"));
  return event.chain >= 0 && event.instruction >= 0 && !is_method;
}

bool is_call(const DumpEvent& event) { return !event.is_delegated && event.name.ends_with("_CALL"); }

// Of two with the same times, the one that was written later is outside.
void sort_outermost_first(std::vector<TimedEvent>& events) {
  std::ranges::sort(events, [](const TimedEvent& left, const TimedEvent& right) {
    return std::tie(left.begin_ns, right.end_ns, right.event) <
           std::tie(right.begin_ns, left.end_ns, left.event);
  });
}

void shift(Interval& interval, int64_t by_ns) {
  interval = {interval.begin_ns + by_ns, interval.end_ns + by_ns};
}

// An instruction's events are written together, with its call last.
bool continues(const Instruction& instruction, const DumpEvent& event) {
  return instruction.chain == event.chain && instruction.index == event.instruction &&
         !(instruction.call && is_call(event));
}

template <class Wanted>
std::optional<Interval> extent_of(const std::vector<TimedEvent>& events, const Wanted& is_wanted) {
  std::optional<Interval> extent;
  for (const TimedEvent& each : events) {
    if (!is_wanted(*each.event)) continue;
    if (!extent) extent = each;
    extent->widen(each);
  }
  return extent;
}

}  // namespace

Timeline::Timeline(const Options& options, model::TraceBuilder& trace)
    : trace_(trace),
      tick_rate_(options.tick_rate.value_or(kNanosecondRate)),
      delegate_tick_rate_(options.delegate_tick_rate.value_or(tick_rate_)) {}

// Many boards count in 32 bits. Ends come in order, so one that is far behind the last has wrapped around.
std::optional<Interval> Timeline::interval_of(const DumpEvent& event) {
  const bool is_short = std::max(event.start_ticks, event.end_ticks) < kWrapTicks;
  const bool spans_wrap = event.start_ticks > event.end_ticks;
  if (spans_wrap && !is_short) return std::nullopt;
  const auto has_wrapped = [&] {
    return is_short && latest_ticks_ < kWrapTicks && event.end_ticks < latest_ticks_ &&
           (spans_wrap || latest_ticks_ - event.end_ticks > kWrapTicks / 2);
  };
  const uint64_t wraps = wraps_ + (has_wrapped() ? 1 : 0);
  // A delegate may have another clock, so it must not move this one.
  if (!event.is_delegated) {
    wraps_ = wraps;
    latest_ticks_ = event.end_ticks;
  }
  const long double rate = event.is_delegated ? delegate_tick_rate_ : tick_rate_;
  const long double base = static_cast<long double>(wraps) * kWrapTicks;
  const long double begin_ns =
      (base + event.start_ticks - (spans_wrap ? kWrapTicks : 0)) * (kNanosecondRate / rate);
  const long double end_ns = (base + event.end_ticks) * (kNanosecondRate / rate);
  if (!(begin_ns > -kLatestNs && end_ns < kLatestNs)) return std::nullopt;
  return Interval{std::llround(begin_ns), std::llround(end_ns)};
}

std::vector<TimedEvent> Timeline::times_of(const DumpBlock& block) {
  std::vector<TimedEvent> events;
  for (const DumpEvent& event : block.events) {
    if (const std::optional<Interval> interval = interval_of(event)) {
      events.push_back({*interval, &event});
    } else {
      trace_.skip("events with impossible times", event.offset);
    }
  }
  // Where the clock starts again for each run, one run must not seem to lie inside another.
  if (const auto extent = extent_of(events, [](const DumpEvent& event) { return !event.is_delegated; })) {
    const int64_t delay_ns = std::max(latest_ns_, extent->begin_ns) - extent->begin_ns;
    for (TimedEvent& event : events) shift(event, delay_ns);
    latest_ns_ = std::min(extent->end_ns + delay_ns, static_cast<int64_t>(kLatestNs));
  }
  return events;
}

Run Timeline::run_of(const DumpBlock& block) {
  Run run;
  for (const TimedEvent& timed : times_of(block)) {
    const DumpEvent& event = *timed.event;
    if (!is_of_instruction(event)) {
      run.methods.push_back(timed);
      continue;
    }
    // In a loop, the same instruction comes up again after its call has ended.
    const Instruction* last = run.instructions.empty() ? nullptr : &run.instructions.back();
    if (last == nullptr || !continues(*last, event) ||
        (last->call && !event.is_delegated && timed.end_ns > last->call->end_ns))
      run.instructions.push_back({timed, event.chain, event.instruction, event.offset});
    if (is_call(event)) {
      run.instructions.back().call = timed;
    } else {
      run.instructions.back().inner.push_back(timed);
    }
  }
  sort_outermost_first(run.methods);
  for (Instruction& instruction : run.instructions) settle(instruction);
  return run;
}

// A delegate's events may be in another clock's time. Their lengths are kept, and they start with the call.
void Timeline::settle(Instruction& instruction) {
  const auto delegated =
      extent_of(instruction.inner, [](const DumpEvent& event) { return event.is_delegated; });
  if (instruction.call && delegated && !instruction.call->holds(*delegated)) {
    const Interval& call = *instruction.call;
    const bool is_too_long = delegated->end_ns - delegated->begin_ns > call.end_ns - call.begin_ns;
    for (TimedEvent& each : instruction.inner) {
      if (!each.event->is_delegated) continue;
      shift(each, call.begin_ns - delegated->begin_ns);
      each.is_apart = is_too_long;
      trace_.repair("delegate events outside their call, which may need --delegate-tick-rate",
                    each.event->offset);
    }
  }
  sort_outermost_first(instruction.inner);
  static_cast<Interval&>(instruction) = instruction.call ? *instruction.call : instruction.inner.front();
  for (const TimedEvent& each : instruction.inner) {
    if (!each.is_apart) instruction.widen(each);
  }
}

}  // namespace opscope::importers::executorch
