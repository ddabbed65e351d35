#include "analysis/totals.h"

#include <numeric>

namespace opscope::analysis {
namespace {

class PathFold : public model::Fold {
 public:
  explicit PathFold(std::vector<Totals>& totals) : totals_(totals) {
    group_of_path.resize(totals.size());
    std::iota(group_of_path.begin(), group_of_path.end(), 0);
  }

  void add(std::span<const model::Span> spans) override {
    for (const model::Span& span : spans) totals_[span.group].add(span);
  }

  void add_device(const model::DeviceWork& work, const model::Charge& /*charge*/) override {
    totals_[work.path] += {.calls = 1, .device_ns = work.duration_ns(), .device_events = 1};
  }

  void add_allocation(const model::Allocation& /*allocation*/, const model::Charge& /*charge*/) override {
    ++memory_events;
  }

  int64_t memory_events = 0;

 private:
  std::vector<Totals>& totals_;
};

}  // namespace

PathTotals::PathTotals(const model::Profile& of) : profile(of), by_path(of.paths().size()) {
  PathFold fold(by_path);
  report = profile.run(fold);
  memory_events = fold.memory_events;
}

}  // namespace opscope::analysis
