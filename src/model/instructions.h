// An instruction of an interpreter is a range in a path, with no event of its own. It has a name such as
// "instruction 3", or "instruction 1:3" on a chain other than the first. Importers and the SDK spell it
// alike, and the `instruction` key reads it.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace opscope::model {

inline constexpr std::string_view kInstructionPrefix = "instruction ";

inline std::string instruction_name(int32_t chain, int32_t index) {
  return std::string(kInstructionPrefix) + (chain == 0 ? "" : std::to_string(chain) + ":") +
         std::to_string(index);
}

// Empty if the name is not an instruction's.
inline std::string_view instruction_in(std::string_view name) {
  if (!name.starts_with(kInstructionPrefix)) return {};
  name.remove_prefix(kInstructionPrefix.size());
  return name.find_first_not_of("0123456789:") == std::string_view::npos ? name : std::string_view();
}

}  // namespace opscope::model
