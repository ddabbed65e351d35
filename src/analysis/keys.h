// What events can be grouped by.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "model/paths.h"

namespace opscope::analysis {

enum class Key : uint8_t {
  kKind,
  kName,
  kModule,
  kPath,
  kOp,
  kPhase,
  kLine,
  kStep,
  kShape,
  kThread,
  kProcess,
  kRank,
  kDevice
};
inline constexpr std::array<std::string_view, 13> kKeyNames = {"kind",    "name", "module", "path",  "op",
                                                               "phase",   "line", "step",   "shape", "thread",
                                                               "process", "rank", "device"};

// Whether an event's path settles the key.
constexpr bool follows_from_path(Key key) { return key <= Key::kLine; }

// The keys that follow from a path, as numbers that are equal where their texts are.
class PathKeys {
 public:
  explicit PathKeys(const model::Paths& paths);

  uint32_t value(Key key, model::PathId id) const;
  std::string text(Key key, uint32_t value) const;

 private:
  const model::Paths& paths_;
  std::vector<model::PathId> first_with_same_text_;  // paths also differ by line and phase
};

// Shell-style patterns: `*` (which crosses `/`), `?` and `[set]`.
bool glob_matches(const std::string& pattern, const std::string& text);

}  // namespace opscope::analysis
