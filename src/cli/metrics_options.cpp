// The options of `opscope metrics`, spelled as those of `rocprof-compute analyze` are.

#include "cli/metrics.h"
#include "cli/options.h"

namespace opscope::cli {
namespace {

// Keeps the words of each use apart.
CLI::Option& add_uses(CLI::App& command, const char* name, MetricsOptions::Uses& uses, const char* type,
                      const char* description) {
  const auto add = [&uses](const CLI::results_t& words) {
    uses.push_back(words);
    return true;
  };
  return *command.add_option(name, add, description)
              ->expected(1, CLI::detail::expected_max_vector_size)
              ->allow_extra_args()
              ->trigger_on_parse()
              ->type_name(type);
}

void add_filters(CLI::App& command, MetricsOptions& options) {
  add_uses(command, "-k,--kernel", options.kernels, "N", "Only these kernels, by rank in --list-stats");
  add_uses(command, "-d,--dispatch", options.dispatches, "N", "Only these dispatches, by id, or '> N'");
  add_uses(command, "--gpu-id", options.gpus, "N", "Only these GPUs");
  add_uses(command, "--nodes", options.nodes, "NAME", "Only these nodes (default: all)")
      .expected(0, CLI::detail::expected_max_vector_size);
  add_uses(command, "--torch-operator", options.operators, "GLOB",
           "Only what operators with a matching path launched")
      .expected(0, CLI::detail::expected_max_vector_size);
  add_uses(command, "-b,--block", options.blocks, "ID",
           "Only these blocks (17), tables (17.1) or metrics (17.1.2)");
}

void add_listings(CLI::App& command, MetricsOptions& options) {
  command.add_flag("--list-stats", options.list_stats, "List the kernels by total time, and the dispatches");
  command.add_flag("--list-nodes", options.list_nodes, "List the nodes");
  command.add_flag("--list-torch-operators", options.list_operators,
                   "List the operators that launched kernels");
  const auto set = [&options](const std::string& architecture) { options.list_metrics = architecture; };
  command
      .add_option_function<std::string>("--list-metrics", set,
                                        "List the metrics, with their ids and meanings")
      ->expected(0, 1)
      ->type_name("[ARCH]");
}

void add_presentation(CLI::App& command, MetricsOptions& options) {
  add_format(command, options.format);
  command
      .add_option("-n,--normal-unit", options.normalisation,
                  "per_kernel (default), per_wave, per_cycle or per_second")
      ->type_name("UNIT");
  command.add_option("-t,--time-unit", options.time_unit, "ns (default), us, ms or s")->type_name("UNIT");
  command
      .add_option_function<int>(
          "--max-stat-num", [&options](int rows) { options.max_stat_rows = rows; },
          "Kernels, dispatches and groups to show (default: 10; 0 shows all)")
      ->check(CLI::Range(0, INT_MAX).description(""))
      ->type_name("N");
  command
      .add_option_function<int>(
          "--decimal", [&options](int digits) { options.decimals = digits; },
          "Decimals (default: 2 in a table, and all in JSON and CSV)")
      ->check(CLI::Range(0, 30).description(""))
      ->type_name("N");
  command
      .add_option("--kernel-verbose", options.kernel_verbose,
                  "1 to 4 shorten kernels' names, 0 demangles, 5 (default) leaves them")
      ->type_name("N");
}

void add_options(CLI::App& command) {
  MetricsOptions& options = on_call<MetricsOptions>(command, show_metrics);
  // Both spellings add to one list, in the order typed, as the first is the baseline.
  const auto add_input = [&options](const std::string& path) { options.inputs.push_back(path); };
  const auto keep = [](const CLI::results_t&) { return true; };
  command
      .add_option("INPUT", keep,
                  "rocprofiler-compute's workloads, or recordings with counters; the first is the baseline")
      ->expected(0, CLI::detail::expected_max_vector_size)
      ->allow_extra_args()
      ->trigger_on_parse()
      ->each(add_input)
      ->type_name("");
  command.add_option_function<std::string>("-p,--path", add_input, "The same as INPUT")
      ->trigger_on_parse()
      ->type_name("DIR");
  add_list(command, "--by", options.by,
           "Metrics for each name, dispatch, op, module, path, phase, line, device or node");
  add_filters(command, options);
  add_listings(command, options);
  add_presentation(command, options);
  command
      .add_option("--config-dir", options.config_dir,
                  "rocprofiler-compute's panels (default: those of an installed ROCm)")
      ->type_name("DIR");
  command.add_flag("--builtin", options.builtin, "Use opscope's own panels, even where ROCm is installed");
  command.add_option("--panels", options.more_panels, "Add panels of your own")
      ->allow_extra_args(false)
      ->type_name("PATH");
  command.add_option("--specs-correction", options.specs_correction, "Override fields of sysinfo.csv")
      ->type_name("NAME:VALUE[,...]");
  command.add_flag("--spatial-multiplexing", options.spatial_multiplexing,
                   "Merge each kernel's dispatches, where each GPU collected other counters");
  command.add_flag("--experimental")->group("");  // rocprofiler-compute needs it beside its torch options
  command.footer(
      "Examples:\n  opscope metrics workloads/train/MI300X -b 2 17\n  opscope metrics workloads/train/MI300X "
      "--by module\n"
      "  opscope analyze -p before -p after -k 0\n  opscope metrics train.opscope --by op");
}

}  // namespace

void add_metrics(CLI::App& app) {
  add_options(
      *app.add_subcommand("metrics", "Explain kernels, operators and layers by their hardware counters"));
  add_options(
      *app.add_subcommand("analyze", "The same as metrics, by the name that rocprof-compute gives it"));
}

}  // namespace opscope::cli
