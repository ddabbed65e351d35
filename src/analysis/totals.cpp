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

 private:
  std::vector<Totals>& totals_;
};

}  // namespace

PathTotals::PathTotals(const model::Profile& of) : profile(of), by_path(of.paths().size()) {
  PathFold fold(by_path);
  report = profile.run(fold);
}

}  // namespace opscope::analysis
