// Turns the faulty JSON that profilers write into valid JSON. Valid JSON keeps its meaning.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace opscope::importers::chrome {

inline constexpr const char* kBrokenQuoting = "broken quoting";

struct Repair {
  enum class Outcome : uint8_t { kDone, kNeedsMore, kFailed };

  Outcome outcome = Outcome::kFailed;
  size_t length = 0;  // of the text that was taken
  std::string json;
  bool mended_quoting = false;
  bool mended_encoding = false;
  bool mended_bare_words = false;  // such as N/A, which becomes null
};

// Repairs the value that `text` starts with. `is_whole` says that the file ends where the text does.
void repair_value(std::string_view text, bool is_whole, Repair& repair);

// Where the next event starts, going by a comma, a brace and one of an event's keys; npos if none does.
size_t find_event(std::string_view text);

}  // namespace opscope::importers::chrome
