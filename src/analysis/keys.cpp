#include "analysis/keys.h"

#include <fnmatch.h>
#include <tsl/robin_map.h>

#include <clocale>

#include "support/hash.h"

namespace opscope::analysis {

PathKeys::PathKeys(const model::Paths& paths) : paths_(paths), first_with_same_text_(paths.size()) {
  tsl::robin_map<uint64_t, model::PathId, SpreadBits> firsts;
  for (model::PathId id = 1; id < paths.size(); ++id) {
    const uint64_t text = (uint64_t{first_with_same_text_[paths[id].parent]} << 32) | paths[id].label;
    first_with_same_text_[id] = firsts.emplace(text, id).first->second;
  }
}

uint32_t PathKeys::value(Key key, model::PathId id) const {
  const model::Path& path = paths_[id];
  switch (key) {
    case Key::kKind:
      return static_cast<uint32_t>(path.kind);
    case Key::kName:
      return path.name;
    case Key::kModule:
      return path.module;
    case Key::kPath:
      return first_with_same_text_[id];
    case Key::kOp:
      return path.op;
    case Key::kPhase:
      return static_cast<uint32_t>(path.phase);
    case Key::kLine:
      return path.line;
    default:
      return 0;
  }
}

std::string PathKeys::text(Key key, uint32_t value) const {
  if (key == Key::kKind) return std::string(model::kKindNames[value]);
  if (key == Key::kPhase) return std::string(model::kPhaseNames[value]);
  return key == Key::kPath ? paths_.text(value) : paths_.strings()[value];
}

bool glob_matches(const std::string& pattern, const std::string& text) {
  // So that `?` takes one character, not one byte, whatever locale the process has.
  static const locale_t utf8 = ::newlocale(LC_ALL_MASK, "C.UTF-8", nullptr);
  const locale_t previous = ::uselocale(utf8);
  const bool matches = ::fnmatch(pattern.c_str(), text.c_str(), FNM_NOESCAPE) == 0;
  ::uselocale(previous);
  return matches;
}

}  // namespace opscope::analysis
