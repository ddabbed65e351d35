// Reads both formats of panel file. yaml-cpp is heavy, so no other file of this folder includes it.
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <cctype>
#include <fstream>
#include <sstream>

#include "metrics/panels.h"
#include "support/error.h"
#include "support/text.h"

namespace opscope::metrics {
namespace {

namespace fs = std::filesystem;
using Words = std::initializer_list<std::string_view>;

bool is_one_of(std::string_view word, Words words) { return std::ranges::find(words, word) != words.end(); }

std::string replaced(std::string text, std::string_view old, const std::string& fresh) {
  for (size_t at = 0; !old.empty() && (at = text.find(old, at)) != std::string::npos; at += fresh.size()) {
    text.replace(at, old.size(), fresh);
  }
  return text;
}

// What the readers of both formats share.
class Reader {
 public:
  Reader(const std::string& file, const std::string& architecture, Panels& panels)
      : file_(file), architecture_(architecture), panels_(panels) {}

 protected:
  [[noreturn]] void fail(const YAML::Node& at, const std::string& fault) const {
    throw Error(fmt::format("{}, line {}: {}.", file_, at.Mark().line + 1, fault));
  }

  std::string text(const YAML::Node& node) const {
    if (!node || node.IsNull()) return "";
    if (!node.IsScalar()) fail(node, "expected one value here");
    const std::string& whole = node.Scalar();
    return to_valid_utf8(whole.substr(0, whole.find_last_not_of(" \n") + 1));
  }

  YAML::Node required(const YAML::Node& map, const char* key, YAML::NodeType::value type) const {
    if (!map.IsMap() || !map[key]) fail(map, fmt::format("expected the key '{}' here. Add it", key));
    if (map[key].Type() == type) return map[key];
    const char* kind = type == YAML::NodeType::Map      ? "keys"
                       : type == YAML::NodeType::Scalar ? "one value"
                                                        : "a list";
    fail(map, fmt::format("'{}' must hold {}", key, kind));
  }

  int id_of(const YAML::Node& map) const {
    const int id = required(map, "id", YAML::NodeType::Scalar).as<int>(-1);
    if (id < 0) fail(map["id"], "an id must be a whole number");
    return id;
  }

  void add_alias(const YAML::Node& panel, int block) {
    if (panel["alias"]) panels_.aliases[text(panel["alias"])] = std::to_string(block);
  }

  void add(PanelTable table, const YAML::Node& at) {
    const auto twin = std::ranges::find(panels_.tables, table.id, &PanelTable::id);
    if (twin != panels_.tables.end()) {
      fail(at, fmt::format("{} has a table {} already. Give this panel another id", twin->file, table.id));
    }
    table.file = file_;
    panels_.tables.push_back(std::move(table));
  }

  const std::string& file_;
  const std::string& architecture_;
  Panels& panels_;
};

class OwnReader : Reader {
 public:
  using Reader::Reader;

  void read(const YAML::Node& root) {
    allow_only(root, {"variables", "panels"});
    if (root["variables"]) {
      for (const auto& entry : required(root, "variables", YAML::NodeType::Map)) {
        const std::string formula = for_architecture(entry.second);
        panels_.variables[text(entry.first)] = formula.empty() ? Variable{} : Variable{formula};
      }
    }
    for (const YAML::Node& panel : required(root, "panels", YAML::NodeType::Sequence)) {
      allow_only(panel, {"id", "alias", "title", "tables"});
      const int block = id_of(panel);
      add_alias(panel, block);
      int number = 0;
      for (const YAML::Node& node : required(panel, "tables", YAML::NodeType::Sequence)) {
        add(table(node, fmt::format("{}.{}", block, ++number), text(panel["title"])), node);
      }
    }
  }

 private:
  void allow_only(const YAML::Node& map, Words keys) const {
    if (!map.IsMap()) fail(map, fmt::format("expected the keys {} here", fmt::join(keys, ", ")));
    for (const auto& entry : map) {
      if (is_one_of(text(entry.first), keys)) continue;
      fail(entry.first,
           fmt::format("unknown key '{}'. Choose from: {}", text(entry.first), fmt::join(keys, ", ")));
    }
  }

  // A value may be a map from architectures, such as {gfx908: 64, gfx942 gfx950: 256, default: 128}.
  std::string for_architecture(const YAML::Node& node) const {
    if (!node || !node.IsMap()) return text(node);
    for (const auto& entry : node) {
      if (names_architecture(entry.first)) return text(entry.second);
    }
    return text(node["default"]);
  }

  bool names_architecture(const YAML::Node& node) const {
    if (!node.IsSequence())
      return (' ' + text(node) + ' ').find(' ' + architecture_ + ' ') != std::string::npos;
    return std::any_of(node.begin(), node.end(),
                       [&](const YAML::Node& name) { return text(name) == architecture_; });
  }

  bool applies(const YAML::Node& node) const {
    return (!node["only"] || names_architecture(node["only"])) &&
           (!node["except"] || !names_architecture(node["except"]));
  }

  PanelTable table(const YAML::Node& node, const std::string& id, const std::string& block_title) const {
    allow_only(node, {"title", "only", "except", "metrics"});
    PanelTable table{.id = id, .block_title = block_title, .title = text(node["title"])};
    for (const std::string_view title : kRatioColumns) table.columns.push_back({std::string(title)});
    // A row that does not apply keeps its number, so an id means the same on every architecture.
    int row = 0;
    for (const YAML::Node& entry : required(node, "metrics", YAML::NodeType::Sequence)) {
      Metric read = metric(entry, fmt::format("{}.{}", id, row++));
      if (applies(node) && applies(entry)) table.metrics.push_back(std::move(read));
    }
    return table;
  }

  Metric metric(const YAML::Node& node, const std::string& id) const {
    allow_only(node, {"name", "unit", "meaning", "count", "of", "per", "peak", "pass", "only", "except"});
    const bool is_count = node["count"].IsDefined();
    if (is_count == node["of"].IsDefined() || (is_count && node["per"])) {
      fail(node, "a metric needs either 'count', or 'of' with an optional 'per'");
    }
    Ratio ratio{for_architecture(node[is_count ? "count" : "of"]),
                is_count      ? "$denom"
                : node["per"] ? for_architecture(node["per"])
                              : "1",
                for_architecture(node["peak"])};
    return {.id = id,
            .name = text(required(node, "name", YAML::NodeType::Scalar)),
            .unit = is_count ? fmt::format("{} {}", text(node["unit"]), kNormalUnit) : text(node["unit"]),
            .meaning = text(node["meaning"]),
            .pass = text(node["pass"]),
            .ratio = std::move(ratio)};
  }
};

// rocprofiler-compute's format. Its tables of kernels and of the system are opscope's own, and left out.
class RocprofReader : Reader {
 public:
  using Reader::Reader;

  void read(const YAML::Node& root) {
    const YAML::Node panel = required(root, "Panel Config", YAML::NodeType::Map);
    add_alias(panel, id_of(panel) / 100);
    for (const YAML::Node& source : required(panel, "data source", YAML::NodeType::Sequence)) {
      if (source.IsMap() && source["metric_table"]) read_table(source["metric_table"], panel);
    }
  }

 private:
  static constexpr std::array kBoxColumns = {"Min", "Q1", "Median", "Q3", "Max"};

  using Entries = std::vector<std::pair<std::string, std::string>>;

  // "(Cycles + $normUnit)" is "Cycles per kernel". That tool lowers all but a unit's first letter.
  static std::string unit_text(std::string unit) {
    const size_t plus = unit.find('+');
    const bool is_normalised =
        unit.starts_with('(') && plus != std::string::npos && unit.find(kNormalUnit) != std::string::npos;
    if (is_normalised) unit = unit.substr(1, unit.find_last_not_of(' ', plus - 1));
    unit = lower_case(unit);
    if (!unit.empty() && unit != "ns")
      unit[0] = static_cast<char>(std::toupper(static_cast<unsigned char>(unit[0])));
    return is_normalised ? fmt::format("{} {}", unit, kNormalUnit) : unit;
  }

  static bool holds_formulas(std::string_view title) {
    return title.starts_with("L2") || is_one_of(title, {"Value",       "Avg",
                                                        "Average",     "Mean",
                                                        "Min",         "Minimum",
                                                        "Max",         "Maximum",
                                                        "Median",      "Q1",
                                                        "Q3",          "Std Dev",
                                                        "Count",       "Pct",
                                                        "Peak",        "Peak (Empirical)",
                                                        "Pct of Peak", "Percent of Peak",
                                                        "Expression",  "Channel",
                                                        "Requests"});
  }

  Entries entries_of(const YAML::Node& map, Words left_out) const {
    if (!map.IsMap()) fail(map, "expected keys here");
    Entries entries;
    for (const auto& entry : map) {
      if (!is_one_of(text(entry.first), left_out))
        entries.emplace_back(text(entry.first), text(entry.second));
    }
    return entries;
  }

  void read_table(const YAML::Node& node, const YAML::Node& panel) {
    const int id = id_of(node);
    const YAML::Node header = required(node, "header", YAML::NodeType::Map);
    PanelTable table{.id = fmt::format("{}.{}", id / 100, id % 100),
                     .block_title = text(panel["title"]),
                     .title = text(node["title"]),
                     .name_title = text(header["metric"])};
    Entries titles = entries_of(header, {"metric", "tips", "alias"});
    const bool is_box = text(node["cli_style"]) == "simple_box";
    for (const auto& [key, title] : titles) {
      if (is_box && key == "expr") {
        for (size_t quarter = 0; quarter < kBoxColumns.size(); ++quarter) {
          table.columns.push_back(
              {.title = kBoxColumns[quarter], .quantile = static_cast<double>(quarter) / 4});
        }
      } else if (!is_one_of(title, {"Unit", "Units"})) {
        table.columns.push_back({title, !holds_formulas(title)});
      }
    }
    if (node["metric"] && !node["metric"].IsNull()) {
      const YAML::Node metrics = required(node, "metric", YAML::NodeType::Map);
      for (const auto& entry : metrics) {
        if (text(entry.first) == "placeholder_range") continue;
        add_instances(metric(text(entry.first), entry.second, titles, is_box, panel), metrics, table);
      }
    }
    add(std::move(table), node);
  }

  Metric metric(const std::string& name, const YAML::Node& node, const Entries& titles, bool is_box,
                const YAML::Node& panel) const {
    const Entries cells = entries_of(node, {"coll_level", "tips", "alias"});
    const std::string pass = text(node["coll_level"]);
    Metric metric{.name = name, .meaning = text(node["tips"]), .pass = pass == "pmc_perf" ? "" : pass};
    const YAML::Node meanings = panel["metrics_description"];
    if (meanings && meanings.IsMap() && meanings[name]) metric.meaning = text(meanings[name]);
    for (size_t i = 0; i < titles.size(); ++i) {
      const auto& [key, title] = titles[i];
      // Shipped files do not always spell a key as their header does, so a full row goes by position.
      std::string cell = cells.size() == titles.size() ? cells[i].second : text(node[key]);
      if (is_one_of(title, {"Unit", "Units"})) {
        metric.unit = unit_text(cell);
      } else if (is_box && key == "expr") {
        metric.cells.insert(metric.cells.end(), kBoxColumns.size(), cell.empty() ? "None" : cell);
      } else if (title.ends_with(" of Peak") && is_one_of(cell, {"true", "True", "false", "False"})) {
        const std::string value = text(node[node["value"] ? "value" : "avg"]), peak = text(node["peak"]);
        const bool is_wanted = is_one_of(cell, {"true", "True"}) && !value.empty() && !peak.empty();
        metric.cells.push_back(is_wanted ? fmt::format("100 * ({}) / ({})", value, peak) : "");
      } else {
        metric.cells.push_back(cell.empty() || cell == "N/A" ? "None" : cell);
      }
    }
    return metric;
  }

  // Beside `placeholder_range: {"::_1": 32}`, a metric stands for 32 with that text replaced by 0 to 31.
  void add_instances(const Metric& pattern, const YAML::Node& metrics, PanelTable& table) {
    std::string placeholder;
    int count = 1;
    if (metrics["placeholder_range"]) {
      const Entries ranges = entries_of(metrics["placeholder_range"], {});
      if (ranges.size() != 1) fail(metrics["placeholder_range"], "expected one placeholder here");
      placeholder = ranges[0].first;
      count = range_length(ranges[0].second, metrics["placeholder_range"], table);
    }
    for (int instance = 0; instance < count; ++instance) {
      Metric& metric = table.metrics.emplace_back(pattern);
      metric.id = fmt::format("{}.{}", table.id, table.metrics.size() - 1);
      metric.name = replaced(metric.name, placeholder, std::to_string(instance));
      for (std::string& cell : metric.cells) cell = replaced(cell, placeholder, std::to_string(instance));
    }
  }

  int range_length(std::string length, const YAML::Node& at, const PanelTable& table) {
    constexpr int kLongest = 4096;
    const auto variable =
        length.starts_with('$') ? panels_.variables.find(length.substr(1)) : panels_.variables.end();
    if (variable != panels_.variables.end()) {
      const std::optional<std::string>& value = variable->second.formula;
      if (!value)
        panels_.warnings.push_back(fmt::format("table {} has no rows, as {} is unknown", table.id, length));
      length = value.value_or("0");
    }
    const int count = YAML::Node(length).as<int>(-1);
    if (count < 0 || count > kLongest) {
      fail(at, fmt::format("a range is a whole number up to {}, or a $variable with one, not '{}'", kLongest,
                           length));
    }
    return count;
  }
};

}  // namespace

bool add_panels(std::string_view yaml, const std::string& file, const std::string& architecture,
                Panels& panels) {
  try {
    const YAML::Node root = YAML::Load(std::string(yaml));
    if (!root.IsMap() || (!root["Panel Config"] && !root["panels"])) return false;
    root["panels"] ? OwnReader(file, architecture, panels).read(root)
                   : RocprofReader(file, architecture, panels).read(root);
    return true;
  } catch (const YAML::Exception& error) {
    throw Error(fmt::format("{}, line {}: {}. Correct its YAML.", file, error.mark.line + 1, error.msg));
  }
}

void add_panel_files(const fs::path& path, const std::string& architecture, Panels& panels) {
  std::vector<fs::path> files;
  if (fs::is_directory(path)) {
    for (const auto& entry :
         fs::directory_iterator(fs::is_directory(path / architecture) ? path / architecture : path)) {
      const std::string name = entry.path().filename();
      const bool is_yaml = name.ends_with(".yaml") || name.ends_with(".yml");
      if (is_yaml && !name.starts_with('.')) files.push_back(entry.path());
    }
    std::ranges::sort(files);
  } else {
    files.push_back(path);
  }
  if (files.empty()) {
    throw Error(fmt::format("'{}' has no YAML files, itself or in a folder '{}'. Give a folder of panels.",
                            path.string(), architecture));
  }
  for (const fs::path& file : files) {
    const std::ifstream stream(file);
    if (!stream)
      throw Error(fmt::format("cannot read '{}'. Check the path and its permissions.", file.string()));
    std::ostringstream text;
    text << stream.rdbuf();
    if (add_panels(text.str(), file, architecture, panels)) continue;
    const std::string fault = fmt::format(
        "{} is not a panel file: it has neither the key 'panels' nor 'Panel Config'", file.string());
    if (files.size() == 1) throw Error(fault + '.');
    panels.warnings.push_back(fault);
  }
}

}  // namespace opscope::metrics
