// Numbers as tools and spreadsheets spell them.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace opscope::importers {

// A number too long for a double, such as a timestamp.
struct ExactNumber {
  int64_t whole = 0;
  double fraction = 0;
  double last_digit = 1;  // what the last digit written is worth: 1e11 in 1.33867E+16

  double minus(const ExactNumber& other) const {
    return static_cast<double>(whole - other.whole) + (fraction - other.fraction);
  }
};

// The quick way for nearly all counters: digits, perhaps with ".0" or ".000000" after them.
inline bool parse_plain_number(std::string_view text, double& value) {
  constexpr size_t kMostDigits = 18;
  uint64_t whole = 0;
  size_t at = 0;
  for (; at < text.size() && static_cast<unsigned char>(text[at] - '0') < 10; ++at) {
    whole = whole * 10 + static_cast<uint64_t>(text[at] - '0');
  }
  value = static_cast<double>(static_cast<int64_t>(whole));
  const std::string_view rest = text.substr(at);
  return at > 0 && at <= kMostDigits && (rest.empty() || rest == ".0" || rest == ".000000");
}

// `text` has a decimal point, if any mark. Nothing if it is beyond 64 bits.
std::optional<ExactNumber> parse_exact(const std::string& text);

// As in 1,048,576 and 1.234,5 and 16 384.
bool has_digit_groups(std::string_view text);

// Tells a decimal mark from a separator of thousands by the rest of the file.
class DecimalMarks {
 public:
  // The text with a decimal point for its mark, or nothing if it is no number.
  std::optional<std::string> with_decimal_point(std::string_view text, char delimiter, uint64_t line);

  // A sentence on the first number that could still be read two ways; empty if there is none.
  std::string doubt() const;

 private:
  struct Mark {
    bool is_decimal = false;
    std::string first_doubt;
  };
  std::array<Mark, 2> marks_;  // the point and the comma
};

}  // namespace opscope::importers
