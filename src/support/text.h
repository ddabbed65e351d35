#pragma once

#include <string>
#include <string_view>

namespace opscope {

inline constexpr std::string_view kDigits = "0123456789";

// `text` with each byte that is not part of valid UTF-8 spelled as \xNN.
std::string to_valid_utf8(std::string_view text);

// A C++ symbol as its source would spell it. Any other name is left alone.
std::string demangled(std::string_view name);

// Orders runs of digits by value, so that "layers.2" comes before "layers.10".
bool natural_less(std::string_view left, std::string_view right);

}  // namespace opscope
