#include <fmt/format.h>
#include <fmt/ranges.h>

#include "analysis/keys.h"
#include "cli/options.h"
#include "cli/show.h"
#include "importers/executorch/tick_rate.h"

namespace opscope::cli {
namespace {

template <class Query>
struct Asked {
  ViewOptions view;
  Query query;
};

void add_dump_options(CLI::App& command, importers::Options& options) {
  constexpr const char* kGroup = "For ExecuTorch's ETDump files";
  command
      .add_option("--etrecord", options.etrecord, "The model's ETRecord, which gives layers and source lines")
      ->type_name("FILE")
      ->group(kGroup);
  command.add_option("--method", options.method, "The record's method that ran (default: whichever fits)")
      ->type_name("NAME")
      ->group(kGroup);
  const auto add_rate = [&](const char* name, std::optional<double>& into, const char* description) {
    const auto set = [&into](const std::string& text) {
      into = importers::executorch::parse_tick_rate(text);
    };
    command.add_option_function<std::string>(name, set, description)->type_name("HZ")->group(kGroup);
  };
  add_rate("--tick-rate", options.tick_rate,
           "Ticks a second, such as 400MHz (default: a tick is a nanosecond)");
  add_rate("--delegate-tick-rate", options.delegate_tick_rate, "The same, for a delegate with its own clock");
}

// Adds a command that reads inputs, and returns it with its query.
template <class Query>
std::pair<CLI::App&, Query&> add_view(CLI::App& app, const char* name, const char* description,
                                      void (*show)(const ViewOptions&, const Query&)) {
  CLI::App& command = *app.add_subcommand(name, description);
  auto& asked =
      on_call<Asked<Query>>(command, [show](const Asked<Query>& chosen) { show(chosen.view, chosen.query); });
  command.add_option("INPUT", asked.view.inputs, "Recordings, or other tools' traces")
      ->required()
      ->type_name("");
  add_format(command, asked.view.format);
  add_dump_options(command, asked.view.import);
  return {command, asked.query};
}

void add_top(CLI::App& app) {
  auto [command, query] = add_view(app, "top", "Group events and list the costliest groups", show_top);
  add_list(command, "--by", query.by,
           fmt::format("Keys (default: name): {}", fmt::join(analysis::kKeyNames, ", ")));
  add_list(command, "--kind", query.kinds,
           fmt::format("Kinds (default: op): {}", fmt::join(model::kKindNames, ", ")));
  command.add_option("--match", query.match, "Only events whose whole path matches; * crosses /")
      ->type_name("GLOB");
  command
      .add_option("--sort", query.sort,
                  "A field, such as calls, self_ns, max_ns or p99_ns, or a key (default: device time, else "
                  "host time)")
      ->type_name("FIELD");
  add_whole_number(command, "--limit", query.limit, "Rows to keep (default: 20; 0 keeps all)");
  command
      .add_option(
          "--kernel-verbose", query.kernel_level,
          "Kernel names: 5 as they are, 0 demangled, 1 to 4 with no namespaces and N-1 layers of templates")
      ->type_name("N");
  command.add_flag("--memory", query.memory, "Add the bytes allocated and freed");
  command.add_flag("--percentiles", query.percentiles, "Add p50, p90 and p99 (an ETDump always has them)");
  command.add_flag("--per-step", query.per_step, "Take min, mean, max and percentiles over steps, not calls");
  command.footer(
      "Examples:\n  opscope top train.opscope --by module,phase\n  opscope top train.opscope --by line "
      "--match '*/attn/*'\n"
      "  opscope top trace.json.gz --kind kernel --by name,op");
}

void add_tree(CLI::App& app) {
  auto [command, query] = add_view(app, "tree", "Show the layers, forward beside backward", show_tree);
  add_whole_number(command, "--depth", query.depth, "Levels to show (default: all)");
  command.add_option("--threshold", query.threshold, "Leave out layers under this share of all time")
      ->transform([](const std::string& text) { return text.substr(0, text.find('%')); })
      ->type_name("PERCENT");
  command.add_flag("--fold", query.fold, "Merge numbered layers of one class, as layers.*");
  command.add_flag("--ops", query.operators, "Show each layer's own operators");
  command.add_flag("--ranges", query.ranges, "Show ranges among the layers");
  command.add_flag("--by-time", query.by_time, "Costliest first, not in the order that they ran");
  command.footer("Example:\n  opscope tree train.opscope --fold --threshold 1");
}

void add_gpu(CLI::App& app) {
  auto [command, query] =
      add_view(app, "gpu", "Show how busy each device was, and why it was idle", show_gpu);
  command.add_flag("--gaps", query.gaps, "List all idle time by the operator that ended it");
  command.footer("Example:\n  opscope gpu traces/");
}

void add_export(CLI::App& app) {
  auto [command, query] = add_view(app, "export", "Write a file that other tools open", export_to_file);
  command.remove_option(command.get_option("--format"));
  command.add_option("--to", query.form, fmt::format("{}", fmt::join(exports::kFormNames, ", ")))
      ->required()
      ->type_name("FORM");
  command.add_option("-o,--output", query.file, "The file to write")->required()->type_name("FILE");
  command
      .add_option("--steps", query.steps, "Only steps A up to but not including B; either may be left out")
      ->type_name("A:B");
  command.add_option("--time", query.seconds, "Only what begins between these seconds after the first event")
      ->type_name("A:B");
  command.add_option("--value", query.value, "For folded: cpu-time (default) or gpu-time")->type_name("NAME");
  command.footer(
      "Example:\n  opscope export train.opscope --to pprof --steps 10:20 -o train.pprof\n  go tool pprof "
      "-top train.pprof");
}

}  // namespace

void add_views(CLI::App& app) {
  add_top(app);
  add_tree(app);
  add_gpu(app);
  add_view(app, "counters", "List the values that the program reported, such as memory in use",
           show_counters);
  add_view(app, "info", "Say what an input holds and how it ended", show_info);
  add_export(app);
}

}  // namespace opscope::cli
