#pragma once

#include <string>
#include <string_view>

namespace opscope::analysis {

// "layers.3.mlp" becomes "layers.*.mlp".
std::string without_numbers(std::string_view module);

// "autograd::engine::evaluate_function: MmBackward0" becomes "MmBackward0".
std::string short_operator_name(std::string_view name);

}  // namespace opscope::analysis
