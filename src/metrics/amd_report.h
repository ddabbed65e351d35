// The questions that `opscope metrics` asks of AMD workloads. Each throws Error for bad usage or input.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "metrics/amd_workload.h"
#include "metrics/report.h"

namespace opscope::metrics {

struct PanelQuery {
  std::string config_dir;  // empty: an installed ROCm's panels, or else the built-in ones
  bool builtin = false;    // even where ROCm is installed
  std::vector<std::string> more_panels;
  std::vector<std::string> blocks;  // empty: all
  std::string normalisation = "per_kernel";
  std::string time_unit = "ns";
  size_t max_stat_rows = 10;  // 0 keeps all
};

// The first workload is the baseline of any others.
Reports amd_reports(const std::vector<WorkloadQuery>& workloads, const PanelQuery& query);

// `architecture` may be empty if there is a workload.
analysis::Table list_metrics(std::string architecture, const WorkloadQuery* workload,
                             const PanelQuery& query);

// The tree of operators that launched kernels, costliest first.
analysis::Table list_operators(const WorkloadQuery& query);

analysis::Table list_nodes(const WorkloadQuery& query);

}  // namespace opscope::metrics
