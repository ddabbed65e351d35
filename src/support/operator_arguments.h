// Some operators' costs depend on more than their tensors' shapes. Their shapes text then goes on, after
// kArgumentsMark, with all their arguments in order between semicolons: `T` for a tensor, an integer, a bool
// as 0 or 1, a list of those as `1,1`, and nothing for anything else.
#pragma once

#include <algorithm>
#include <array>
#include <string_view>

namespace opscope {

inline constexpr char kArgumentsMark = '\x1f';

constexpr std::string_view without_arguments(std::string_view shapes) {
  return shapes.substr(0, shapes.find(kArgumentsMark));
}

constexpr bool is_reduction(std::string_view name) {
  constexpr std::array<std::string_view, 16> kNames = {
      "aten::sum",  "aten::mean",     "aten::amax",      "aten::amin",
      "aten::max",  "aten::min",      "aten::argmax",    "aten::argmin",
      "aten::prod", "aten::any",      "aten::all",       "aten::var",
      "aten::std",  "aten::var_mean", "aten::logsumexp", "aten::linalg_vector_norm"};
  return std::ranges::find(kNames, name) != kNames.end();
}

// Not for every operator: a slice's bounds would give each call a text of its own.
constexpr bool cost_needs_arguments(std::string_view name) {
  const auto has = [name](std::string_view part) { return name.find(part) != std::string_view::npos; };
  return has("conv") || has("attention") || has("pool") || has("embedding_dense") || is_reduction(name);
}

}  // namespace opscope
