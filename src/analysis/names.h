#pragma once

#include <string>
#include <string_view>

namespace opscope::analysis {

// "layers.3.mlp" becomes "layers.*.mlp".
std::string without_numbers(std::string_view module);

// The same, and "Linear_3" and "Linear_4" at one place in the two become "Linear_*".
std::string where_they_differ(std::string_view module, std::string_view other);

// "autograd::engine::evaluate_function: MmBackward0" becomes "MmBackward0".
std::string short_operator_name(std::string_view name);

}  // namespace opscope::analysis
