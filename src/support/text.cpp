#include "support/text.h"

#include <fmt/format.h>
#include <utf8proc.h>

#include <cstring>

namespace opscope {

std::string to_valid_utf8(std::string_view text) {
  std::string valid;
  valid.reserve(text.size());
  while (!text.empty()) {
    utf8proc_int32_t code = 0;
    const utf8proc_ssize_t length = utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(text.data()),
                                                     static_cast<utf8proc_ssize_t>(text.size()), &code);
    const size_t taken = length > 0 ? static_cast<size_t>(length) : 1;
    if (length > 0) {
      valid += text.substr(0, taken);
    } else {
      valid += fmt::format("\\x{:02x}", static_cast<uint8_t>(text.front()));
    }
    text.remove_prefix(taken);
  }
  return valid;
}

bool natural_less(std::string_view left, std::string_view right) {
  return ::strverscmp(std::string(left).c_str(), std::string(right).c_str()) < 0;
}

}  // namespace opscope
