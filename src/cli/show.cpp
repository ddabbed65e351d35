#include "cli/show.h"

#include <unistd.h>

#include "analysis/info.h"
#include "cli/output.h"
#include "importers/load.h"
#include "views/counters_text.h"
#include "views/csv.h"
#include "views/json.h"
#include "views/progress.h"
#include "views/text.h"

namespace opscope::cli {
namespace {

model::Profile load(const ViewOptions& options) {
  return importers::load({options.inputs.begin(), options.inputs.end()}, views::progress_on_stderr(),
                         options.import);
}

// `result` is what people see, and `data` what programs get.
template <class Result, class Data>
void show(Format format, const Result& result, const Data& data) {
  if (format == Format::kJson) {
    print(views::to_json(data));
    return;
  }
  print(format == Format::kCsv ? views::to_csv(data)
                               : views::to_text(result, views::Terminal::of(STDOUT_FILENO)));
  warn(data.warnings);
}

}  // namespace

void show_top(const ViewOptions& options, const analysis::TopQuery& query) {
  const analysis::Top top = analysis::top(load(options), query);
  show(options.format, top, top.table);
}

void show_tree(const ViewOptions& options, const analysis::TreeQuery& query) {
  const model::Profile profile = load(options);
  const analysis::Tree tree = analysis::tree(analysis::PathTotals(profile), query);
  show(options.format, tree, tree.table());
}

void show_gpu(const ViewOptions& options, const GpuQuery& query) {
  const analysis::Gpu gpu = analysis::gpu(load(options));
  if (query.gaps) return show(options.format, std::span(gpu.gaps), gpu.gaps_table());
  show(options.format, gpu, gpu.table());
}

void show_counters(const ViewOptions& options, const CountersQuery& /*query*/) {
  const analysis::SampledCounters counters = analysis::sampled_counters(load(options));
  show(options.format, counters, counters.table());
}

void export_to_file(const ViewOptions& options, const exports::Query& query) {
  const exports::Export job(query, {options.inputs.begin(), options.inputs.end()});
  warn(job.write(load(options)));
}

void show_info(const ViewOptions& options, const InfoQuery& /*query*/) {
  const model::Profile profile = load(options);
  const analysis::Info info = analysis::info(analysis::PathTotals(profile));
  show(options.format, info, info);
}

}  // namespace opscope::cli
