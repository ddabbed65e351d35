#include "model/strings.h"

#include "support/text.h"

namespace opscope::model {

StringId Strings::intern(std::string_view text) {
  if (const auto known = ids_.find(text); known != ids_.end()) return known->second;
  std::string valid = to_valid_utf8(text);
  if (valid.size() != text.size()) return intern(valid);
  const auto id = static_cast<StringId>(texts_.size());
  ids_.emplace(texts_.emplace_back(std::move(valid)), id);
  return id;
}

}  // namespace opscope::model
