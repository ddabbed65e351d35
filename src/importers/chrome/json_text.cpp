#include "importers/chrome/json_text.h"

#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>

#include "support/hash.h"

namespace opscope::importers::chrome {
namespace {

constexpr bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }

// Pairs of digits, then fours, are combined in the lanes of one word.
bool take_eight_digits(const char* text, uint64_t& value) {
  static_assert(std::endian::native == std::endian::little);
  constexpr uint64_t kEachByte = 0x0101010101010101;
  uint64_t word = load_unaligned<uint64_t>(text) ^ ('0' * kEachByte);
  if (((word | (word + (6 * kEachByte))) & (0xf0 * kEachByte)) != 0) return false;
  word = ((word * 10) + (word >> 8)) & 0x00ff00ff00ff00ff;
  word = ((word * 100) + (word >> 16)) & 0x0000ffff0000ffff;
  value = ((word * 10000) + (word >> 32)) & 0xffffffff;
  return true;
}

// Any number: with an exponent, more decimals than are kept, or too many digits.
[[gnu::noinline]] std::optional<int64_t> scaled_slowly(std::string_view number, int decimals) {
  constexpr int kMaxExponent = 400;
  int exponent = 0;
  if (const size_t at = number.find_first_of("eE"); at != std::string_view::npos) {
    const std::string_view digits = number.substr(at + (number.substr(at + 1).starts_with('+') ? 2 : 1));
    const auto parsed = std::from_chars(digits.data(), digits.data() + digits.size(), exponent);
    if (parsed.ec != std::errc() || parsed.ptr != digits.data() + digits.size()) return std::nullopt;
    number = number.substr(0, at);
  }
  const size_t point = std::min(number.find('.'), number.size());
  std::string digits(number);
  digits.erase(point, 1);
  if (digits.empty() || !std::ranges::all_of(digits, is_digit)) return std::nullopt;
  const int64_t kept =
      static_cast<int64_t>(point) + std::clamp(exponent, -kMaxExponent, kMaxExponent) + decimals;
  const auto digit = [&digits](int64_t at) {
    return at >= 0 && at < static_cast<int64_t>(digits.size()) ? digits[static_cast<size_t>(at)] - '0' : 0;
  };
  int64_t value = 0;
  for (int64_t at = 0; at < kept; ++at) {
    if (__builtin_mul_overflow(value, 10, &value) || __builtin_add_overflow(value, digit(at), &value))
      return std::nullopt;
  }
  return value + (digit(kept) >= 5 && value < INT64_MAX ? 1 : 0);
}

std::optional<int32_t> code_unit(std::string_view text, size_t at) {
  uint32_t unit = 0;
  if (text.size() < at + 6 || text.substr(at, 2) != "\\u") return std::nullopt;
  const char* end = text.data() + at + 6;
  if (std::from_chars(end - 4, end, unit, 16).ptr != end) return std::nullopt;
  return static_cast<int32_t>(unit);
}

}  // namespace

bool parse_scaled(std::string_view number, int decimals, int64_t& result) {
  const bool is_negative = number.starts_with('-');
  number.remove_prefix(is_negative ? 1 : 0);
  const char* at = number.data();
  const char* const end = at + number.size();
  uint64_t value = 0;
  if (uint64_t eight = 0; number.size() >= 8 && take_eight_digits(at, eight)) {
    value = eight;
    at += 8;
  }
  for (; at != end && is_digit(*at); ++at) value = (value * 10) + static_cast<uint64_t>(*at - '0');
  const ptrdiff_t whole_digits = at - number.data();
  at += at != end && *at == '.' ? 1 : 0;
  for (int decimal = 0; decimal < decimals; ++decimal)
    value = (value * 10) + (at != end && is_digit(*at) ? static_cast<uint64_t>(*at++ - '0') : 0);
  constexpr ptrdiff_t kDigitsThatFit = 19;
  if (at == end && whole_digits > 0 && whole_digits + decimals <= kDigitsThatFit && value <= INT64_MAX)
      [[likely]] {
    result = is_negative ? -static_cast<int64_t>(value) : static_cast<int64_t>(value);
    return true;
  }
  const std::optional<int64_t> slow = number.empty() ? std::nullopt : scaled_slowly(number, decimals);
  result = slow.value_or(0) * (is_negative ? -1 : 1);
  return slow.has_value();
}

std::optional<std::string> unescaped(std::string_view text) {
  constexpr std::string_view kLetters = "\"\\/bfnrt";
  constexpr std::string_view kMeanings = "\"\\/\b\f\n\r\t";
  std::string plain;
  for (size_t at = 0; at < text.size();) {
    if (text[at] != '\\') {
      plain += text[at++];
    } else if (const size_t known =
                   at + 1 < text.size() ? kLetters.find(text[at + 1]) : std::string_view::npos;
               known != std::string_view::npos) {
      plain += kMeanings[known];
      at += 2;
    } else if (const std::optional<int32_t> unit = code_unit(text, at)) {
      at += 6;
      int32_t code = *unit;
      const int32_t low = code_unit(text, at).value_or(0);
      if ((code & 0xfc00) == 0xd800 && (low & 0xfc00) == 0xdc00) {
        code = 0x10000 + ((code & 0x3ff) << 10) + (low & 0x3ff);
        at += 6;
      }
      std::array<utf8proc_uint8_t, 4> bytes{};
      plain.append(bytes.begin(), bytes.begin() + utf8proc_encode_char(code, bytes.data()));
    } else {
      return std::nullopt;
    }
  }
  return plain;
}

}  // namespace opscope::importers::chrome
