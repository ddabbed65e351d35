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

// Why device work has no operator.
enum class Reason : uint8_t { kNone, kOutsideOperators, kGraphReplay, kBeforeRecording, kLaunchNotRecorded };
inline constexpr std::array<std::string_view, 5> kReasonNames = {
    "", "outside any operator", "graph replay", "launched before recording began", "launch not recorded"};

constexpr bool is_device(Kind kind) { return kind >= Kind::kKernel; }

constexpr std::string_view name_of(Reason reason) { return kReasonNames[static_cast<size_t>(reason)]; }
constexpr std::string_view name_of(Kind kind) { return kKindNames[static_cast<size_t>(kind)]; }
constexpr std::string_view name_of(Phase phase) { return kPhaseNames[static_cast<size_t>(phase)]; }

}  // namespace opscope::model
