#pragma once

#include <array>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "exports/selection.h"
#include "model/profile.h"

namespace opscope::exports {

inline constexpr std::array<std::string_view, 3> kFormNames = {"pprof", "pprof-ddtrace", "folded"};

struct Query {
  std::string form;
  std::string file;
  std::string steps;    // "A:B"
  std::string seconds;  // "A:B"
  std::string value;    // for folded stacks
};

class Export {
 public:
  // Throws Error for a bad query, before any time goes into reading the inputs.
  Export(const Query& query, std::vector<std::filesystem::path> inputs);

  // Returns the warnings.
  std::vector<std::string> write(const model::Profile& profile) const;

 private:
  enum class Form : uint8_t { kPprof, kPprofDdtrace, kFolded };

  Form form_;
  std::filesystem::path file_;
  std::vector<std::filesystem::path> inputs_;
  Bounds steps_;
  Bounds seconds_;
  bool folds_device_time_ = false;
};

}  // namespace opscope::exports
