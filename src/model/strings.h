#pragma once

#include <tsl/robin_map.h>

#include <cstdint>
#include <deque>
#include <string>
#include <string_view>

namespace opscope::model {

using StringId = uint32_t;  // 0 is the empty string

// Interned text, always valid UTF-8.
class Strings {
 public:
  Strings() { intern(""); }
  Strings(const Strings&) = delete;
  Strings& operator=(const Strings&) = delete;

  StringId intern(std::string_view text);
  StringId size() const { return static_cast<StringId>(texts_.size()); }
  const std::string& operator[](StringId id) const { return texts_[id]; }

 private:
  std::deque<std::string> texts_;
  tsl::robin_map<std::string_view, StringId> ids_;
};

}  // namespace opscope::model
