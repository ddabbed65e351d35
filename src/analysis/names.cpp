#include "analysis/names.h"

namespace opscope::analysis {

std::string without_numbers(std::string_view module) {
  std::string folded;
  for (size_t start = 0;;) {
    const size_t dot = module.find('.', start);
    const std::string_view part = module.substr(start, dot - start);
    folded += !part.empty() && part.find_first_not_of("0123456789") == std::string_view::npos ? "*" : part;
    if (dot == std::string_view::npos) return folded;
    folded += '.';
    start = dot + 1;
  }
}

std::string short_operator_name(std::string_view name) {
  constexpr std::string_view kWrapper = "autograd::engine::evaluate_function: ";
  return std::string(name.substr(name.starts_with(kWrapper) ? kWrapper.size() : 0));
}

}  // namespace opscope::analysis
