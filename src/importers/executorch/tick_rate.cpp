#include "importers/executorch/tick_rate.h"

#include <fmt/format.h>

#include <array>
#include <cctype>
#include <charconv>
#include <cmath>
#include <string>

#include "support/error.h"

namespace opscope::importers::executorch {

double parse_tick_rate(std::string_view text) {
  constexpr std::array<std::pair<std::string_view, double>, 4> kPrefixes = {
      {{"", 1}, {"k", 1e3}, {"m", 1e6}, {"g", 1e9}}};
  std::string plain;
  for (const unsigned char letter : text) {
    if (letter != ' ' && letter != '_') plain += static_cast<char>(std::tolower(letter));
  }
  if (plain.ends_with("hz")) plain.resize(plain.size() - 2);
  double number = 0;
  const std::string_view unit = std::from_chars(plain.data(), plain.data() + plain.size(), number).ptr;
  for (const auto& [prefix, factor] : kPrefixes) {
    if (unit == prefix && std::isfinite(number * factor) && number * factor >= 1) return number * factor;
  }
  throw Error(fmt::format(
      "'{}' is not a tick rate. Give the ticks in a second, at least 1, as in 400MHz or 1e9.", text));
}

}  // namespace opscope::importers::executorch
