#include "analysis/summary.h"

#include <algorithm>
#include <map>
#include <tuple>

#include "analysis/names.h"

namespace opscope::analysis {
namespace {

constexpr size_t kMaxLayerRows = 14;
constexpr size_t kMaxHotspots = 6;

Tree costliest_layers(const PathTotals& totals) {
  TreeQuery query{.fold = true};
  Tree layers;
  for (const double threshold : {0.0, 0.1, 0.5, 1.0, 2.0, 5.0, 10.0, 20.0, 50.0}) {
    query.threshold = threshold;
    layers = tree(totals, query);
    if (layers.rows.size() <= kMaxLayerRows) return layers;
  }
  query.depth = kMaxLayerRows / 2;
  return tree(totals, query);
}

// Each operator's self time goes to the outermost operator that the same line called, which is the one that
// the user wrote. Self times never overlap, so these add up.
std::vector<Hotspot> hotspots(const PathTotals& totals) {
  const model::Paths& paths = totals.profile.paths();
  const model::Strings& strings = paths.strings();
  std::map<std::tuple<model::StringId, model::StringId, std::string>, size_t> positions;
  std::vector<Hotspot> found;
  std::vector<size_t> position_of(paths.size());
  for (model::PathId id = 1; id < paths.size(); ++id) {
    const model::Path& path = paths[id];
    if (path.op == 0 || path.phase == model::Phase::kCompile) continue;
    if (path.kind >= model::Kind::kApi) {
      Hotspot& launcher = found[position_of[paths.operator_of(id)]];
      launcher.total_ns += totals.by_path[id].self_ns;
      launcher.device_ns += totals.by_path[id].device_ns;
    }
    if (path.kind != model::Kind::kOp) continue;
    const model::Path& parent = paths[path.parent];
    if (parent.kind == model::Kind::kOp && parent.line == path.line) {
      position_of[id] = position_of[path.parent];
    } else {
      const std::string module = without_numbers(strings[path.module]);
      const auto [entry, is_new] = positions.emplace(std::tuple{path.name, path.line, module}, found.size());
      if (is_new)
        found.push_back({short_operator_name(strings[path.name]), strings[path.module], strings[path.line]});
      position_of[id] = entry->second;
      Hotspot& hotspot = found[entry->second];
      if (hotspot.module != strings[path.module]) hotspot.module = module;
      hotspot.calls += totals.by_path[id].calls;
    }
    found[position_of[id]].total_ns += totals.by_path[id].self_ns;
  }
  std::erase_if(found, [](const Hotspot& hotspot) { return hotspot.calls == 0 && hotspot.device_ns == 0; });
  std::ranges::stable_sort(found, std::greater{},
                           [](const Hotspot& each) { return std::pair{each.device_ns, each.total_ns}; });
  found.resize(std::min(found.size(), kMaxHotspots));
  return found;
}

}  // namespace

Summary summary(const model::Profile& profile) {
  const PathTotals totals(profile);
  return {info(totals), costliest_layers(totals), hotspots(totals)};
}

}  // namespace opscope::analysis
