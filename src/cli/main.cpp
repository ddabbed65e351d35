#include <fmt/format.h>
#include <fmt/ranges.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <array>
#include <span>

#include "analysis/choice.h"
#include "analysis/keys.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "views/terminal.h"

namespace opscope::cli {
namespace {

void add_format(CLI::App& command, Format& format) {
  static constexpr std::array<std::string_view, 3> kNames = {"table", "json", "csv"};
  const auto set = [&format](const std::string& name) {
    format = static_cast<Format>(analysis::choose(name, kNames, "format"));
  };
  command.add_option_function<std::string>("--format", set, "table (default), json or csv")
      ->type_name("FORM");
}

CLI::App& add_view(CLI::App& app, const char* name, const char* description, ViewOptions& options) {
  CLI::App& command = *app.add_subcommand(name, description);
  command.add_option("INPUT", options.inputs, "Recordings")->required()->type_name("");
  add_format(command, options.format);
  return command;
}

void add_list(CLI::App& command, const char* name, std::vector<std::string>& into,
              const std::string& description) {
  command.add_option(name, into, description)->delimiter(',')->allow_extra_args(false)->type_name("A[,B]");
}

void add_whole_number(CLI::App& command, const char* name, size_t& into, const char* description) {
  const auto check = [](const std::string& text) {
    const bool is_whole = !text.empty() && text.find_first_not_of("0123456789") == std::string::npos;
    return is_whole ? std::string() : fmt::format("'{}' is not a whole number of 0 or more", text);
  };
  command.add_option(name, into, description)->check(check)->type_name("N");
}

void add_python(CLI::App& command, std::string& python) {
  command
      .add_option("--python", python,
                  "The Python for a script or -m (default: that of opscope's environment)")
      ->envname("OPSCOPE_PYTHON")
      ->type_name("PATH");
}

CLI::App& add_run(CLI::App& app, RunOptions& options) {
  CLI::App& command = *app.add_subcommand("run", "Profile a program: opscope run [OPTIONS] [--] COMMAND...");
  command
      .add_option("-o,--output", options.output,
                  "The recording's folder (default: NAME.opscope, numbered if taken)")
      ->envname("OPSCOPE_OUTPUT")
      ->type_name("DIR");
  command.add_flag("--shapes", options.shapes, "Record the shapes and types of operators' inputs")
      ->envname("OPSCOPE_SHAPES");
  command.add_flag("--overwrite", options.overwrite, "Replace the recording in that folder")
      ->envname("OPSCOPE_OVERWRITE");
  command
      .add_flag("--append", options.append,
                "Add to the recording in that folder, as for a job on several nodes")
      ->envname("OPSCOPE_APPEND");
  command.add_flag("-q,--quiet", options.quiet, "Print no summary")->envname("OPSCOPE_QUIET");
  add_python(command, options.python);
  command
      .add_option("--cache-dir", options.cache_dir,
                  "Where to keep the compiled torch adapter (default: ~/.cache/opscope)")
      ->envname("OPSCOPE_CACHE_DIR")
      ->type_name("DIR");
  command.footer(
      "COMMAND is a script, -m and a module, or any program. All after it is the program's own.\n\n"
      "Examples:\n  opscope run train.py --epochs 3\n  opscope run --shapes -o before.opscope -m "
      "package.train\n"
      "  opscope run torchrun --nproc-per-node 2 train.py");
  command.callback([&options] { run(options); });
  return command;
}

void add_top(CLI::App& app, ViewOptions& options, analysis::TopQuery& query) {
  CLI::App& command = add_view(app, "top", "Group events and list the costliest groups", options);
  add_list(command, "--by", query.by,
           fmt::format("Keys (default: name): {}", fmt::join(analysis::kKeyNames, ", ")));
  add_list(command, "--kind", query.kinds,
           fmt::format("Kinds (default: op): {}", fmt::join(model::kKindNames, ", ")));
  command.add_option("--match", query.match, "Only events whose whole path matches; * crosses /")
      ->type_name("GLOB");
  command
      .add_option("--sort", query.sort,
                  "calls, total_ns, self_ns or a key (default: self_ns for operators, else total_ns)")
      ->type_name("FIELD");
  add_whole_number(command, "--limit", query.limit, "Rows to keep (default: 20; 0 keeps all)");
  command.footer(
      "Examples:\n  opscope top train.opscope --by module,phase\n  opscope top train.opscope --by line "
      "--match '*/attn/*'");
  command.callback([&] { show_top(options, query); });
}

void add_tree(CLI::App& app, ViewOptions& options, analysis::TreeQuery& query) {
  CLI::App& command = add_view(app, "tree", "Show the layers, forward beside backward", options);
  add_whole_number(command, "--depth", query.depth, "Levels to show (default: all)");
  command.add_option("--threshold", query.threshold, "Leave out layers under this share of all time")
      ->transform([](const std::string& text) { return text.substr(0, text.find('%')); })
      ->type_name("PERCENT");
  command.add_flag("--fold", query.fold, "Merge numbered layers of one class, as layers.*");
  command.add_flag("--ops", query.operators, "Show each layer's own operators");
  command.add_flag("--by-time", query.by_time, "Costliest first, not in the order that they ran");
  command.footer("Example:\n  opscope tree train.opscope --fold --threshold 1");
  command.callback([&] { show_tree(options, query); });
}

// Moves the program's command line out of `words`, so that no option of the program's is taken for opscope's.
std::vector<std::string> split_off_command(std::vector<std::string>& words, const CLI::App& run_command) {
  auto word = words.begin() + 1;
  while (word != words.end() && word->starts_with('-') && *word != "--" && *word != "-m" && *word != "-c" &&
         *word != "-") {
    // In a cluster of short options, such as -qo, the last one may take the next word.
    const bool is_cluster = !word->starts_with("--") && !word->starts_with("-o");
    const CLI::Option* option =
        run_command.get_option_no_throw(is_cluster ? std::string{'-', word->back()} : *word);
    ++word;
    if (option != nullptr && option->get_expected_min() > 0 && word != words.end()) ++word;
  }
  std::vector<std::string> command(word != words.end() && *word == "--" ? word + 1 : word, words.end());
  words.erase(word, words.end());
  return command;
}

int dispatch(std::vector<std::string> words) {
  CLI::App app("opscope: which layer, operator and line spent the time.", "opscope");
  app.set_version_flag("--version", "opscope " OPSCOPE_VERSION);
  app.require_subcommand(0, 1);
  RunOptions run_options;
  ViewOptions view_options;
  analysis::TopQuery top_query;
  analysis::TreeQuery tree_query;
  const CLI::App& run_command = add_run(app, run_options);
  add_top(app, view_options, top_query);
  add_tree(app, view_options, tree_query);
  add_view(app, "info", "Say what a recording holds and how it ended", view_options).callback([&] {
    show_info(view_options);
  });
  CLI::App& doctor_command =
      *app.add_subcommand("doctor", "Check what works on this machine, and how to fix the rest");
  add_format(doctor_command, view_options.format);
  add_python(doctor_command, run_options.python);
  doctor_command.callback([&] { doctor(view_options.format, run_options.python); });

  if (words.empty()) {
    tell(app.help());
    return kBadUsageOrInput;
  }
  const std::string first = words.front();
  if (!first.starts_with('-')) {
    std::vector<std::string_view> names;
    for (const CLI::App* command : app.get_subcommands({})) names.emplace_back(command->get_name());
    analysis::choose(first, names, "command");
  }
  if (first == "run") run_options.command = split_off_command(words, run_command);
  std::ranges::reverse(words);
  try {
    app.parse(words);
  } catch (const CLI::Success& asked_for_text) {
    return app.exit(asked_for_text);
  } catch (const CLI::ParseError& error) {
    throw std::runtime_error(
        fmt::format("{}. See `opscope {}--help`.", error.what(), first.starts_with('-') ? "" : first + " "));
  }
  return 0;
}

}  // namespace
}  // namespace opscope::cli

int main(int count, char** words) {
  try {
    return opscope::cli::dispatch({words + 1, words + count});
  } catch (const std::exception& error) {
    opscope::cli::tell("opscope: " + opscope::views::printable(error.what()) + "\n");
    return opscope::cli::kBadUsageOrInput;
  }
}
