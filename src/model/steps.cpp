#include "model/steps.h"

#include <algorithm>
#include <utility>

namespace opscope::model {
namespace {

using Interval = std::pair<int64_t, int64_t>;

constexpr GroupId kProfilerStep = 1;
constexpr GroupId kOptimizerStep = 2;
constexpr GroupId kFirstModule = 3;

struct Signals {
  std::vector<int64_t> marks;
  std::vector<Interval> profiler_steps;
  std::vector<Interval> optimizer_steps;
  std::map<GroupId, int64_t> module_ns;
  GroupId busiest_module = 0;
  std::vector<int64_t> module_calls;
};

// Run once, it finds the signals and each process's busiest module; run again, that module's calls. Keeping
// every module's calls in one pass would take memory in proportion to the whole recording.
class SignalFold : public Fold {
 public:
  explicit SignalFold(const Paths& paths) {
    group_of_path.resize(paths.size());
    std::map<StringId, GroupId> module_groups;
    for (PathId id = 1; id < paths.size(); ++id) {
      const Path& path = paths[id];
      const std::string& name = paths.strings()[path.name];
      if (path.kind != Kind::kModule) {
        if (name == "ProfilerStep" || name == "Method::execute") group_of_path[id] = kProfilerStep;
        if (name.starts_with("Optimizer.step#")) group_of_path[id] = kOptimizerStep;
      } else if (path.phase == Phase::kForward) {
        // A module takes at least as long as any inside it, so the busiest is an outermost one.
        const auto next = static_cast<GroupId>(kFirstModule + module_groups.size());
        group_of_path[id] = module_groups.emplace(path.module, next).first->second;
      }
    }
  }

  void begin_thread(const Thread& thread) override { current_ = &by_process[thread.process]; }

  void mark_step(int64_t at_ns) override {
    if (!collecting_calls) current_->marks.push_back(at_ns);
  }

  void add(std::span<const Span> spans) override {
    for (const Span& span : spans) {
      if (span.nested) continue;
      if (collecting_calls) {
        if (span.group == current_->busiest_module) current_->module_calls.push_back(span.begin_ns);
      } else if (span.group >= kFirstModule) {
        current_->module_ns[span.group] += span.total_ns;
      } else {
        (span.group == kProfilerStep ? current_->profiler_steps : current_->optimizer_steps)
            .emplace_back(span.begin_ns, span.end_ns);
      }
    }
  }

  std::map<const Process*, Signals> by_process;
  bool collecting_calls = false;

 private:
  Signals* current_ = nullptr;
};

Steps between(std::vector<int64_t> boundaries, std::initializer_list<int64_t> outer) {
  boundaries.insert(boundaries.end(), outer);
  std::ranges::sort(boundaries);
  Steps steps;
  for (size_t i = 1; i < boundaries.size(); ++i) steps.add(boundaries[i - 1], boundaries[i]);
  return steps;
}

Steps steps_of(Signals& signals) {
  if (!signals.marks.empty()) return between(std::move(signals.marks), {INT64_MIN, INT64_MAX});
  if (!signals.profiler_steps.empty()) {
    std::ranges::sort(signals.profiler_steps);
    Steps steps;
    for (const auto& [begin_ns, end_ns] : signals.profiler_steps) steps.add(begin_ns, end_ns);
    return steps;
  }
  if (signals.optimizer_steps.empty()) return between(std::move(signals.module_calls), {INT64_MAX});
  std::vector<int64_t> ends;
  ends.reserve(signals.optimizer_steps.size());
  for (const auto& [begin_ns, end_ns] : signals.optimizer_steps) ends.push_back(end_ns);
  return between(std::move(ends), {INT64_MIN});
}

}  // namespace

std::optional<uint32_t> Steps::at(int64_t time_ns) const {
  if (time_ns == kNoLaunch) return std::nullopt;
  const auto holds = [&](size_t index) {
    return index < intervals_.size() && intervals_[index].begin_ns <= time_ns &&
           time_ns < intervals_[index].end_ns;
  };
  if (!holds(last_found_)) {
    const auto after = std::ranges::upper_bound(intervals_, time_ns, {}, &Interval::begin_ns);
    last_found_ = static_cast<size_t>(after - intervals_.begin()) - 1;
    if (!holds(last_found_)) return std::nullopt;
  }
  return static_cast<uint32_t>(last_found_);
}

std::map<const Process*, Steps> find_steps(const Profile& profile) {
  SignalFold fold(profile.paths());
  profile.run(fold);
  for (auto& [process, signals] : fold.by_process) {
    const bool is_marked =
        !signals.marks.empty() || !signals.profiler_steps.empty() || !signals.optimizer_steps.empty();
    if (is_marked || signals.module_ns.empty()) continue;
    const auto by_time = [](const auto& entry) { return entry.second; };
    signals.busiest_module = std::ranges::max_element(signals.module_ns, {}, by_time)->first;
    fold.collecting_calls = true;
  }
  if (fold.collecting_calls) profile.run(fold);
  std::map<const Process*, Steps> steps;
  for (auto& [process, signals] : fold.by_process) steps.emplace(process, steps_of(signals));
  return steps;
}

}  // namespace opscope::model
