#include "analysis/top.h"

#include <fmt/format.h>
#include <tsl/robin_map.h>

#include <algorithm>
#include <array>
#include <map>

#include "analysis/choice.h"
#include "analysis/keys.h"
#include "model/steps.h"
#include "support/error.h"
#include "support/hash.h"
#include "support/text.h"

namespace opscope::analysis {
namespace {

using model::GroupId;

constexpr std::array<std::string_view, 6> kFields = {"calls",     "total_ns",      "self_ns",
                                                     "device_ns", "device_events", "device_total_ns"};

// A number for each of the query's keys, in their order.
using Values = std::vector<uint32_t>;

struct HashValues {
  size_t operator()(const Values& values) const {
    return hash_text({reinterpret_cast<const char*>(values.data()), values.size() * sizeof(uint32_t)});
  }
};

// Groups settle the keys that vary within a thread. The thread's own keys join them as it ends.
class TopFold : public model::Fold {
 public:
  TopFold(const model::Profile& profile, std::vector<Key> keys, const std::vector<model::Kind>& kinds,
          const std::string& match)
      : paths_(profile.paths()), keys_(std::move(keys)), path_keys_(paths_) {
    if (uses(Key::kStep)) steps_ = model::find_steps(profile);
    refines = uses(Key::kStep) || uses(Key::kShape);
    group_paths(kinds, match);
    totals_.resize(refines ? 1 : path_values_.size());
  }

  bool uses(Key key) const { return std::ranges::find(keys_, key) != keys_.end(); }

  GroupId refine(GroupId group, model::StringId shapes, int64_t begin_ns) override {
    const std::optional<uint32_t> step =
        thread_steps_ == nullptr ? std::nullopt : thread_steps_->at(begin_ns);
    const Refined wanted{group, uses_shapes_ ? shapes : 0, step ? *step + 1 : 0};
    GroupId& latest = latest_refined_[group];
    if (refined_[latest] == wanted) return latest;
    const auto [entry, is_new] = refined_ids_.emplace(wanted, static_cast<GroupId>(refined_.size()));
    if (is_new) {
      refined_.push_back(wanted);
      totals_.emplace_back();
    }
    return latest = entry->second;
  }

  void begin_thread(const model::Thread& thread) override {
    thread_ = thread;
    const auto steps = steps_.find(thread.process);
    thread_steps_ = steps == steps_.end() ? nullptr : &steps->second;
  }

  void add(std::span<const model::Span> spans) override {
    for (const model::Span& span : spans) {
      Totals& totals = totals_[span.group];
      if (totals.calls == 0) [[unlikely]] {
        touched_.push_back(span.group);
      }
      totals.add(span);
    }
  }

  void end_thread() override {
    for (const GroupId group : touched_) rows[values_of(group)] += std::exchange(totals_[group], {});
    touched_.clear();
  }

  std::vector<Cell> texts_of(const Values& values) const {
    std::vector<Cell> texts;
    for (size_t i = 0; i < keys_.size(); ++i) {
      if (follows_from_path(keys_[i]) || keys_[i] == Key::kShape) {
        texts.emplace_back(path_keys_.text(keys_[i], values[i]));
      } else if (keys_[i] == Key::kStep) {
        texts.emplace_back(values[i] == 0 ? "" : std::to_string(values[i] - 1));
      } else {
        texts.emplace_back(thread_texts_[values[i]]);
      }
    }
    return texts;
  }

  tsl::robin_map<Values, Totals, HashValues> rows;

 private:
  struct Refined {
    GroupId group = 0;
    model::StringId shapes = 0;
    uint32_t step = 0;  // plus one; 0: outside any step

    bool operator==(const Refined&) const = default;
  };

  struct HashRefined {
    size_t operator()(const Refined& key) const {
      return mix((uint64_t{key.group} << 32) | key.shapes, key.step);
    }
  };

  void group_paths(const std::vector<model::Kind>& kinds, const std::string& match) {
    tsl::robin_map<Values, GroupId, HashValues> groups;
    group_of_path.resize(paths_.size());
    for (model::PathId id = 1; id < paths_.size(); ++id) {
      if (std::ranges::find(kinds, paths_[id].kind) == kinds.end()) continue;
      if (!match.empty() && !glob_matches(match, paths_.text(id))) continue;
      Values values;
      for (const Key key : keys_) values.push_back(path_keys_.value(key, id));
      const auto [entry, is_new] = groups.emplace(values, static_cast<GroupId>(path_values_.size()));
      if (is_new) path_values_.push_back(std::move(values));
      group_of_path[id] = entry->second;
    }
    latest_refined_.resize(path_values_.size());
  }

  Values values_of(GroupId group) {
    const Refined refined = refines ? refined_[group] : Refined{group};
    const std::optional<int>& rank = thread_.process->rank;
    Values values = path_values_[refined.group];
    for (size_t i = 0; i < keys_.size(); ++i) {
      if (keys_[i] == Key::kShape) values[i] = refined.shapes;
      if (keys_[i] == Key::kStep) values[i] = refined.step;
      if (keys_[i] == Key::kThread) values[i] = thread_texts_.intern(std::to_string(thread_.id));
      if (keys_[i] == Key::kProcess) values[i] = thread_texts_.intern(thread_.process->name);
      if (keys_[i] == Key::kRank && rank) values[i] = thread_texts_.intern(std::to_string(*rank));
    }
    return values;
  }

  const model::Paths& paths_;
  std::vector<Key> keys_;
  bool uses_shapes_ = uses(Key::kShape);
  PathKeys path_keys_;
  model::Strings thread_texts_;
  std::map<const model::Process*, model::Steps> steps_;
  std::vector<Values> path_values_{1};
  std::vector<Refined> refined_{1};
  std::vector<GroupId> latest_refined_;
  tsl::robin_map<Refined, GroupId, HashRefined> refined_ids_;
  std::vector<Totals> totals_;
  std::vector<GroupId> touched_;
  model::Thread thread_{};
  const model::Steps* thread_steps_ = nullptr;
};

std::vector<Key> parse_keys(const std::vector<std::string>& words) {
  if (words.empty()) throw Error("there is no key to group by. Give at least one, such as name.");
  std::vector<Key> keys;
  for (const std::string& word : words) {
    const auto key = static_cast<Key>(choose(word, kKeyNames, "key"));
    if (std::ranges::find(keys, key) != keys.end())
      throw Error(fmt::format("the key '{}' is given twice. Give it once.", word));
    keys.push_back(key);
  }
  return keys;
}

std::vector<model::Kind> parse_kinds(const std::vector<std::string>& words) {
  if (words.empty()) return {model::Kind::kOp};
  std::vector<model::Kind> kinds;
  kinds.reserve(words.size());
  for (const std::string& word : words)
    kinds.push_back(static_cast<model::Kind>(choose(word, model::kKindNames, "kind")));
  return kinds;
}

std::array<int64_t, kFields.size()> fields_of(const Totals& totals) {
  return {totals.calls, totals.total_ns, totals.self_ns, 0, 0, 0};
}

// Sorts by a field, largest first, or by a key, lowest first. Ties sort by all the keys.
void sort_rows(std::vector<std::vector<Cell>>& rows, size_t column, size_t key_count) {
  std::ranges::sort(rows, [=](const std::vector<Cell>& left, const std::vector<Cell>& right) {
    if (left[column] == right[column]) return left < right;
    if (column >= key_count) return left[column] > right[column];
    return natural_less(std::get<std::string>(left[column]), std::get<std::string>(right[column]));
  });
}

// The least value of a field that can make the first `limit` rows, so that no text is built for the others.
int64_t cutoff(const TopFold& fold, size_t field, size_t limit) {
  if (limit == 0 || limit >= fold.rows.size()) return INT64_MIN;
  std::vector<int64_t> values;
  values.reserve(fold.rows.size());
  for (const auto& [keys, totals] : fold.rows) values.push_back(fields_of(totals)[field]);
  const auto last_kept = values.begin() + static_cast<ptrdiff_t>(limit - 1);
  std::ranges::nth_element(values, last_kept, std::greater{});
  return *last_kept;
}

}  // namespace

Top top(const model::Profile& profile, const TopQuery& query) {
  const std::vector<Key> keys = parse_keys(query.by);
  const std::vector<model::Kind> kinds = parse_kinds(query.kinds);
  Top result;
  const bool has_operators = std::ranges::find(kinds, model::Kind::kOp) != kinds.end();
  result.sorted_by = query.sort;
  if (query.sort.empty()) result.sorted_by = has_operators ? "self_ns" : "total_ns";
  std::vector<std::string_view> names(query.by.begin(), query.by.end());
  names.insert(names.end(), kFields.begin(), kFields.end());
  const size_t sort_column = choose(result.sorted_by, names, "field to sort by");

  TopFold fold(profile, keys, kinds, query.match);
  Table& table = result.table;
  table.warnings = profile.run(fold).warnings();
  if (fold.uses(Key::kShape) && std::ranges::none_of(profile.sources(), &model::Source::has_shapes)) {
    table.warnings.emplace_back("no shapes were recorded; record with `opscope run --shapes`");
  }
  for (size_t i = 0; i < names.size(); ++i) {
    const Unit field_unit = names[i].ends_with("_ns") ? Unit::kNanoseconds : Unit::kCount;
    table.columns.push_back({std::string(names[i]), i < keys.size() ? Unit::kText : field_unit});
  }

  const bool sorts_by_field = sort_column >= keys.size();
  const size_t field = sorts_by_field ? sort_column - keys.size() : 0;
  const int64_t least = sorts_by_field ? cutoff(fold, field, query.limit) : INT64_MIN;
  for (const auto& [values, totals] : fold.rows) {
    result.all_rows += totals;
    const auto fields = fields_of(totals);
    if (fields[field] < least) continue;
    std::vector<Cell>& row = table.rows.emplace_back(fold.texts_of(values));
    row.insert(row.end(), fields.begin(), fields.end());
  }
  result.rows_before_limit = fold.rows.size();
  sort_rows(table.rows, sort_column, keys.size());
  if (query.limit > 0 && table.rows.size() > query.limit) table.rows.resize(query.limit);
  return result;
}

}  // namespace opscope::analysis
