#include "views/text.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <filesystem>

#include "views/grid.h"
#include "views/units.h"

namespace opscope::views {
namespace {

using model::Phase;

Grid::Cell plain(std::string text) { return {{std::move(text)}}; }
Grid::Cell dim(std::string text) { return {{std::move(text), Style::kDim}}; }
Grid::Cell duration_or_blank(int64_t ns) { return plain(ns == 0 ? "" : format_duration(ns)); }
Grid::Column number(std::string title, int drop_order = 0) {
  return {std::move(title), true, Keep::kEnds, drop_order};
}
Grid::Column optional(std::string title, int drop_order) {
  return {std::move(title), false, Keep::kEnds, drop_order};
}

double fraction(int64_t part, int64_t whole) {
  return whole <= 0 ? 0 : static_cast<double>(part) / static_cast<double>(whole);
}

std::string footnote(const std::string& text, const Terminal& terminal) {
  std::string lines = wrap(text, terminal, 0);
  lines.pop_back();
  return terminal.styled(lines, Style::kDim) + '\n';
}

// A source line as its user would name it: from the working folder, or from the package that it is in.
std::string short_line(const std::string& line) {
  for (const std::string_view packages : {"/site-packages/", "/dist-packages/"}) {
    if (const size_t at = line.rfind(packages); at != std::string::npos)
      return line.substr(at + packages.size());
  }
  std::error_code unknown;
  const std::string here = std::filesystem::current_path(unknown).string() + "/";
  return !unknown && line.starts_with(here) ? line.substr(here.size()) : line;
}

std::string phases_text(const analysis::PhaseTimes& phase_ns) {
  std::vector<std::string> parts;
  for (size_t phase = 0; phase < phase_ns.size(); ++phase) {
    if (phase_ns[phase] > 0)
      parts.push_back(fmt::format("{} {}", model::kPhaseNames[phase], format_duration(phase_ns[phase])));
  }
  return fmt::format("{}", fmt::join(parts, ", "));
}

std::string running_text(const std::vector<std::string>& paths, size_t limit, const Terminal& terminal) {
  std::string text;
  for (size_t i = 0; i < std::min(paths.size(), limit); ++i)
    text += wrap("  " + printable(paths[i]), terminal, 4);
  if (paths.size() > limit) text += fmt::format("  and {} more\n", paths.size() - limit);
  return paths.empty() ? "" : terminal.styled("Running at the end:", Style::kBold) + "\n" + text;
}

}  // namespace

std::string to_text(const analysis::Top& top, const Terminal& terminal) {
  const analysis::Table& table = top.table;
  if (table.rows.empty()) return "No events match.\n";
  const auto key_count =
      static_cast<size_t>(std::ranges::count(table.columns, analysis::Unit::kText, &analysis::Column::unit));
  std::vector<Grid::Column> columns;
  for (size_t i = 0; i < key_count; ++i) {
    const std::string& key = table.columns[i].name;
    columns.push_back({.title = key, .keep = key == "line" || key == "path" ? Keep::kTail : Keep::kEnds});
  }
  // Totals of nested rows overlap, so only self time has a whole to be a share of.
  const bool by_total = top.sorted_by == "total_ns";
  columns.insert(columns.end(),
                 {number("calls"), number("total", by_total ? 0 : 1), number("per call", 3),
                  number("self", by_total ? 1 : 0), number("self %", by_total ? 5 : 2), optional("", 4)});
  const size_t barred = key_count + (by_total ? 1 : 2);
  int64_t longest_ns = 0;
  for (const auto& row : table.rows) longest_ns = std::max(longest_ns, std::get<int64_t>(row[barred]));

  Grid grid(std::move(columns));
  for (const auto& row : table.rows) {
    std::vector<Grid::Cell> cells;
    for (size_t i = 0; i < key_count; ++i) {
      const auto& key = std::get<std::string>(row[i]);
      cells.push_back(key.empty() ? dim("(none)")
                                  : plain(table.columns[i].name == "line" ? short_line(key) : key));
    }
    const int64_t calls = std::get<int64_t>(row[key_count]);
    const int64_t total_ns = std::get<int64_t>(row[key_count + 1]);
    const int64_t self_ns = std::get<int64_t>(row[key_count + 2]);
    cells.insert(cells.end(),
                 {plain(format_count(calls)), plain(format_duration(total_ns)),
                  plain(format_duration(total_ns / std::max<int64_t>(calls, 1))),
                  plain(format_duration(self_ns)), plain(format_share(self_ns, top.all_rows.self_ns)),
                  bar(fraction(std::get<int64_t>(row[barred]), longest_ns), 0, terminal)});
    grid.add_row(std::move(cells));
  }
  std::string text = grid.render(terminal);
  if (top.rows_before_limit > table.rows.size()) {
    text += footnote(fmt::format("{} of {}; --limit 0 shows all.", table.rows.size(),
                                 counted(top.rows_before_limit, "row")),
                     terminal);
  }
  return text;
}

std::string to_text(const analysis::Tree& tree, const Terminal& terminal) {
  if (tree.rows.empty()) return "No events were recorded.\n";
  Grid grid({{.title = "layer"},
             optional("class", 6),
             number("calls", 4),
             number("forward"),
             number("backward", 1),
             number("recompute", 2),
             number("compile", 2),
             number("total"),
             number("share", 3),
             optional("", 5)});
  std::vector<bool> continues;  // for each level above a row: whether more siblings follow
  for (const analysis::TreeRow& row : tree.rows) {
    continues.resize(row.depth);
    std::string guides;
    for (size_t level = 1; level < row.depth; ++level)
      guides += !continues[level] ? "  " : terminal.unicode ? "│ " : "| ";
    if (row.depth > 0) guides += !terminal.unicode ? "+ " : row.is_last ? "└ " : "├ ";
    continues.push_back(!row.is_last);

    const auto time_in = [&row](Phase phase) { return row.phase_ns[static_cast<size_t>(phase)]; };
    const int64_t backward_ns = time_in(Phase::kBackward) + time_in(Phase::kRecompute);
    const bool is_folded = row.instances > 1 && row.label.find('*') != std::string::npos;
    const std::string label = is_folded ? fmt::format("{} x{}", row.label, row.instances) : row.label;
    grid.add_row({{{guides, Style::kDim}, {label, row.kind == "module" ? Style::kPlain : Style::kDim}},
                  dim(row.type == row.label ? "" : row.type),
                  plain(row.calls == 0 ? "" : format_count(row.calls)),
                  duration_or_blank(time_in(Phase::kForward)),
                  duration_or_blank(time_in(Phase::kBackward)),
                  duration_or_blank(time_in(Phase::kRecompute)),
                  duration_or_blank(time_in(Phase::kCompile)),
                  plain(format_duration(row.total_ns())),
                  plain(format_share(row.total_ns(), tree.total_ns)),
                  bar(fraction(row.total_ns() - backward_ns, tree.total_ns),
                      fraction(backward_ns, tree.total_ns), terminal)});
  }
  return grid.render(terminal);
}

std::string to_text(const analysis::Info& info, const Terminal& terminal) {
  constexpr size_t kIndent = 12;
  std::vector<std::string> counts;
  for (size_t kind = 0; kind < info.counts.size(); ++kind) {
    if (info.counts[kind] > 0)
      counts.push_back(fmt::format("{} {}", model::kKindNames[kind], format_count(info.counts[kind])));
  }
  std::string text;
  const auto add = [&](std::string_view name, const std::string& value) {
    text += wrap(fmt::format("{:{}}{}", name, kIndent, value.empty() ? "none" : value), terminal, kIndent);
  };
  add("format", fmt::format("{}, {}", info.format, format_bytes(info.bytes)));
  add("processes", fmt::format("{}, with {}", info.processes, counted(info.threads, "thread")));
  add("duration", format_duration(info.duration_ns));
  add("events", fmt::format("{}", fmt::join(counts, ", ")));
  add("phases", phases_text(info.phase_ns));
  add("shapes", info.has_shapes ? "recorded" : "not recorded");
  add("stalls", format_duration(info.overhead_ns) + " of opscope's own, left out of all times");
  add("cut short", info.cut_short ? "yes" : "no");
  return text + running_text(info.running_at_end, SIZE_MAX, terminal);
}

std::string to_text(const analysis::Summary& summary, const Terminal& terminal) {
  constexpr size_t kMaxRunning = 5;
  const analysis::Info& info = summary.info;
  const auto operators = static_cast<uint64_t>(info.counts[static_cast<size_t>(model::Kind::kOp)]);
  std::string text = wrap(
      fmt::format("{} in {}, over {}: {}", counted(operators, "operator"), counted(info.processes, "process"),
                  format_duration(info.duration_ns), phases_text(info.phase_ns)),
      terminal);
  text += "\n" + to_text(summary.layers, terminal);
  Grid grid({{.title = "operator"},
             {.title = "layer", .keep = Keep::kTail},
             {.title = "line", .keep = Keep::kTail},
             number("calls", 2),
             number("time"),
             number("share", 1)});
  for (const analysis::Hotspot& hotspot : summary.hotspots) {
    grid.add_row({plain(hotspot.name), plain(hotspot.module),
                  plain(hotspot.line.substr(hotspot.line.rfind('/') + 1)), plain(format_count(hotspot.calls)),
                  plain(format_duration(hotspot.total_ns)),
                  plain(format_share(hotspot.total_ns, summary.layers.total_ns))});
  }
  if (!summary.hotspots.empty()) text += "\n" + grid.render(terminal);
  if (!info.running_at_end.empty()) text += "\n" + running_text(info.running_at_end, kMaxRunning, terminal);
  return text;
}

std::string warnings_text(const std::vector<std::string>& warnings, const Terminal& terminal) {
  constexpr std::string_view kLead = "opscope: warning:";
  std::string text;
  for (const std::string& warning : warnings) {
    const std::string lines = wrap(fmt::format("{} {}", kLead, printable(warning)), terminal);
    text += terminal.styled(kLead, Style::kWarning) + lines.substr(kLead.size());
  }
  return text;
}

}  // namespace opscope::views
