#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/commands.h"

namespace CLI {
class App;
}

namespace opscope::cli {

// As they were typed. Each inner list is one use of its option.
struct MetricsOptions {
  using Uses = std::vector<std::vector<std::string>>;

  std::vector<std::string> inputs;
  Uses kernels;
  Uses dispatches;
  Uses gpus;
  Uses nodes;
  Uses operators;
  Uses blocks;
  std::vector<std::string> by;
  std::vector<std::string> more_panels;
  std::string config_dir;
  std::string specs_correction;
  std::string normalisation = "per_kernel";
  std::string time_unit = "ns";
  std::optional<std::string> list_metrics;
  std::optional<size_t> max_stat_rows;
  std::optional<int> decimals;
  int kernel_verbose = 5;
  Format format = Format::kTable;
  bool builtin = false;
  bool spatial_multiplexing = false;
  bool list_nodes = false;
  bool list_stats = false;
  bool list_operators = false;
};

void add_metrics(CLI::App& app);

// Throws Error on bad usage or input.
void show_metrics(const MetricsOptions& options);

}  // namespace opscope::cli
