// What `opscope metrics` says of an AMD workload. Each throws Error for bad usage or input.
#pragma once

#include <string>

#include "metrics/amd_workload.h"
#include "metrics/query.h"
#include "metrics/report.h"

namespace opscope::metrics {

Report amd_report(const WorkloadQuery& input, const PanelQuery& query);

// `architecture` may be empty if there is a workload.
Panels amd_panels(std::string architecture, const WorkloadQuery* input, const PanelQuery& query);

// The tree of operators that launched kernels, costliest first.
analysis::Table list_operators(const WorkloadQuery& query);

analysis::Table list_nodes(const WorkloadQuery& query);

}  // namespace opscope::metrics
