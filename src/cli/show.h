// The commands that read inputs. Each throws Error on bad usage or input.
#pragma once

#include <string>
#include <vector>

#include "analysis/top.h"
#include "analysis/tree.h"
#include "cli/commands.h"
#include "exports/export.h"
#include "importers/options.h"

namespace opscope::cli {

struct ViewOptions {
  std::vector<std::string> inputs;
  Format format = Format::kTable;
  importers::Options import;
};

struct GpuQuery {
  bool gaps = false;
};

struct InfoQuery {};

struct CountersQuery {};

void show_top(const ViewOptions& options, const analysis::TopQuery& query);
void show_tree(const ViewOptions& options, const analysis::TreeQuery& query);
void show_gpu(const ViewOptions& options, const GpuQuery& query);
void show_counters(const ViewOptions& options, const CountersQuery& query);
void export_to_file(const ViewOptions& options, const exports::Query& query);
void show_info(const ViewOptions& options, const InfoQuery& query);

}  // namespace opscope::cli
