#include "model/paths.h"

#include <ranges>

#include "support/hash.h"

namespace opscope::model {

size_t Paths::Hash::operator()(const Path& path) const {
  const auto pair = [](uint32_t high, uint32_t low) { return (uint64_t{high} << 32) | low; };
  return mix(mix(pair(path.parent, path.label), pair(path.module, path.line)),
             pair(path.name, static_cast<uint32_t>(path.phase)));
}

PathId Paths::intern(const Path& path) {
  const auto [entry, is_new] = ids_.emplace(path, size());
  if (is_new) paths_.push_back(path);
  return entry->second;
}

Phase Paths::phase_of(Position caller, const Frame& frame) const {
  if (caller.phase == Phase::kCompile) return Phase::kCompile;
  if (frame.phase) return *frame.phase;
  if (caller.phase == Phase::kBackward || caller.phase == Phase::kRecompute) return caller.phase;
  // An optimizer that takes a closure runs the model from inside its step.
  if (caller.phase == Phase::kOptimizer) return frame.kind == Kind::kModule ? Phase::kForward : caller.phase;
  const std::string& name = strings_[frame.name];
  if (name.starts_with("Optimizer.step#") || name.starts_with("Optimizer.zero_grad#"))
    return Phase::kOptimizer;
  if (name.starts_with("enumerate(DataLoader)#") || name.starts_with("enumerate(DataPipe)#"))
    return Phase::kData;
  return caller.phase;
}

Path Paths::path_of(Position caller, const Frame& frame) const {
  const Path& outer = paths_[caller.path];
  return {.parent = caller.path,
          .name = frame.name,
          .label = frame.label != 0 ? frame.label : frame.name,
          .module = frame.kind == Kind::kModule ? frame.module : outer.module,
          .op = frame.kind == Kind::kOp ? frame.name : outer.op,
          .line = frame.line != 0 ? frame.line : caller.line,
          .kind = frame.kind,
          .phase = phase_of(caller, frame)};
}

Position Paths::enter(Position caller, const Frame& frame) { return inside(intern(path_of(caller, frame))); }

PathId Paths::launch(Position site, const Frame& frame, Launch how) {
  constexpr std::array kReasonOfLaunch = {Reason::kOutsideOperators, Reason::kGraphReplay,
                                          Reason::kBeforeRecording, Reason::kLaunchNotRecorded};
  Path path = path_of(site, frame);
  if (operator_of(site.path) == kRoot) path.reason = kReasonOfLaunch[static_cast<size_t>(how)];
  return intern(path);
}

PathId Paths::operator_of(PathId id) const {
  while (id != kRoot && paths_[id].kind != Kind::kOp) id = paths_[id].op == 0 ? kRoot : paths_[id].parent;
  return id;
}

PathId Paths::without_operators(PathId id) {
  std::vector<PathId> unresolved;
  for (; id != kRoot && !without_operators_.contains(id); id = paths_[id].parent) unresolved.push_back(id);
  PathId kept = id == kRoot ? kRoot : without_operators_.at(id);
  for (const PathId each : std::views::reverse(unresolved)) {
    if (Path path = paths_[each]; path.kind == Kind::kModule || path.kind == Kind::kRange) {
      path.parent = kept;
      path.op = 0;
      kept = intern(path);
    }
    without_operators_.emplace(each, kept);
  }
  return kept;
}

Position Paths::continue_from(Position origin) {
  return {without_operators(origin.path), origin.line, origin.phase};
}

std::string Paths::text(PathId id) const {
  std::vector<StringId> labels;
  for (; id != kRoot; id = paths_[id].parent) labels.push_back(paths_[id].label);
  std::string text;
  for (const StringId label : std::views::reverse(labels)) text += escaped(strings_[label]) + '/';
  if (!text.empty()) text.pop_back();
  return text;
}

std::string Paths::escaped(std::string_view label) {
  std::string text;
  for (const char letter : label) {
    if (letter == '%' || letter == '/') {
      text += letter == '%' ? "%25" : "%2F";
    } else {
      text += letter;
    }
  }
  return text;
}

}  // namespace opscope::model
