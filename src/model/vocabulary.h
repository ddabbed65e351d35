#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace opscope::model {

enum class Kind : uint8_t { kOp, kModule, kRange, kApi, kKernel, kMemcpy, kMemset };
inline constexpr std::array<std::string_view, 7> kKindNames = {"op",     "module", "range", "api",
                                                               "kernel", "memcpy", "memset"};

enum class Phase : uint8_t { kForward, kBackward, kRecompute, kOptimizer, kData, kCompile };
inline constexpr std::array<std::string_view, 6> kPhaseNames = {"forward",   "backward", "recompute",
                                                                "optimizer", "data",     "compile"};

constexpr std::string_view name_of(Kind kind) { return kKindNames[static_cast<size_t>(kind)]; }
constexpr std::string_view name_of(Phase phase) { return kPhaseNames[static_cast<size_t>(phase)]; }

}  // namespace opscope::model
