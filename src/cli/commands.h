#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "analysis/top.h"
#include "analysis/tree.h"

namespace opscope::cli {

inline constexpr int kBadUsageOrInput = 2;

enum class Format : uint8_t { kTable, kJson, kCsv };

struct ViewOptions {
  std::vector<std::string> inputs;
  Format format = Format::kTable;
};

struct RunOptions {
  std::vector<std::string> command;
  std::string output;
  std::string python;
  std::string cache_dir;
  bool shapes = false;
  bool overwrite = false;
  bool append = false;
  bool quiet = false;
};

// Each throws Error on bad usage or input.
void show_top(const ViewOptions& options, const analysis::TopQuery& query);
void show_tree(const ViewOptions& options, const analysis::TreeQuery& query);
void show_info(const ViewOptions& options);
void doctor(Format format, const std::string& python);

// Ends this process the way that the program ended.
[[noreturn]] void run(const RunOptions& options);

}  // namespace opscope::cli
