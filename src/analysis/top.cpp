#include "analysis/top.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "analysis/choice.h"
#include "analysis/grouping.h"
#include "analysis/kernel_names.h"
#include "support/error.h"
#include "support/text.h"

namespace opscope::analysis {
namespace {

using model::Kind;

struct Field {
  std::string_view name;
  int64_t Totals::* value;
  Unit unit;
};

constexpr size_t kFieldsWithoutMemory = 6;
constexpr std::array kFields = std::to_array<Field>({
    {"calls", &Totals::calls, Unit::kCount},
    {"total_ns", &Totals::total_ns, Unit::kNanoseconds},
    {"self_ns", &Totals::self_ns, Unit::kNanoseconds},
    {"device_ns", &Totals::device_ns, Unit::kNanoseconds},
    {"device_events", &Totals::device_events, Unit::kCount},
    {"device_total_ns", &Totals::device_total_ns, Unit::kNanoseconds},
    {"allocated_bytes", &Totals::allocated_bytes, Unit::kBytes},
    {"freed_bytes", &Totals::freed_bytes, Unit::kBytes},
    {"allocated_total_bytes", &Totals::allocated_total_bytes, Unit::kBytes},
});

struct Row {
  std::vector<Cell> keys;
  Totals totals;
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

std::vector<Kind> default_kinds(const model::Paths& paths) {
  bool has_device_work = false;
  for (model::PathId id = 1; id < paths.size(); ++id) {
    if (paths[id].kind == Kind::kOp) return {Kind::kOp};
    has_device_work = has_device_work || is_device(paths[id].kind);
  }
  return has_device_work ? std::vector{Kind::kKernel, Kind::kMemcpy, Kind::kMemset} : std::vector{Kind::kOp};
}

std::vector<Kind> parse_kinds(const std::vector<std::string>& words) {
  std::vector<Kind> kinds;
  kinds.reserve(words.size());
  for (const std::string& word : words)
    kinds.push_back(static_cast<Kind>(choose(word, model::kKindNames, "kind")));
  return kinds;
}

std::string default_sort(const std::vector<Kind>& kinds, const Totals& all, bool with_memory) {
  const bool has_operators = std::ranges::count(kinds, Kind::kOp) > 0;
  if (with_memory && all.allocated_total_bytes > 0)
    return has_operators ? "allocated_bytes" : "allocated_total_bytes";
  if (all.device_events > 0) return "device_ns";
  if (all.device_total_ns > 0) return "device_total_ns";
  return has_operators ? "self_ns" : "total_ns";
}

// The least value of a field that can make the first `limit` rows, so that no text is built for the others.
int64_t cutoff(const GroupingFold& fold, const Field& field, size_t limit) {
  if (limit == 0 || limit >= fold.rows.size()) return INT64_MIN;
  std::vector<int64_t> values;
  values.reserve(fold.rows.size());
  for (const auto& [keys, totals] : fold.rows) values.push_back(totals.*field.value);
  const auto last_kept = values.begin() + static_cast<ptrdiff_t>(limit - 1);
  std::ranges::nth_element(values, last_kept, std::greater{});
  return *last_kept;
}

// By a field, largest first, or by a key, lowest first. Ties sort by all the keys.
std::vector<Row> first_rows(const GroupingFold& fold, size_t column, size_t key_count, size_t limit) {
  const Field* field = column >= key_count ? &kFields[column - key_count] : nullptr;
  const int64_t least = field != nullptr ? cutoff(fold, *field, limit) : INT64_MIN;
  std::vector<Row> rows;
  for (const auto& [values, totals] : fold.rows) {
    if (field == nullptr || totals.*field->value >= least) rows.push_back({fold.texts_of(values), totals});
  }
  std::ranges::sort(rows, [=](const Row& left, const Row& right) {
    if (field != nullptr && left.totals.*field->value != right.totals.*field->value)
      return left.totals.*field->value > right.totals.*field->value;
    if (field != nullptr || left.keys[column] == right.keys[column]) return left.keys < right.keys;
    return natural_less(std::get<std::string>(left.keys[column]), std::get<std::string>(right.keys[column]));
  });
  if (limit > 0 && rows.size() > limit) rows.resize(limit);
  return rows;
}

void say_what_is_missing(const model::Profile& profile, const GroupingFold& fold, const TopQuery& query,
                         Table& table) {
  if (fold.uses(Key::kShape) && std::ranges::none_of(profile.sources(), &model::Source::has_shapes)) {
    table.warnings.emplace_back(
        "no shapes were recorded; record with `opscope run --shapes`, or torch.profiler's record_shapes");
  }
  if (query.memory && !fold.has_memory_events)
    table.warnings.emplace_back("there are no memory events; record with torch.profiler's profile_memory");
}

}  // namespace

Top top(const model::Profile& profile, const TopQuery& query) {
  const std::vector<Key> keys = parse_keys(query.by);
  const std::vector<Kind> kinds =
      query.kinds.empty() ? default_kinds(profile.paths()) : parse_kinds(query.kinds);
  const int kernel_level = query.kernel_level.value_or(kFullKernelNames);
  check_kernel_level(kernel_level);
  const auto fields = std::span(kFields).first(query.memory ? kFields.size() : kFieldsWithoutMemory);
  Top result{.has_only_device_kinds = std::ranges::all_of(kinds, model::is_device),
             .has_chosen_names = query.kernel_level.has_value(),
             .has_memory = query.memory};
  Table& table = result.table;
  for (const std::string& key : query.by) table.columns.push_back({key});
  for (const Field& field : fields) table.columns.push_back({std::string(field.name), field.unit});
  std::vector<std::string_view> names;
  names.reserve(table.columns.size());
  for (const Column& column : table.columns) names.emplace_back(column.name);
  const auto column_of = [&names](const std::string& name) {
    return choose(name, names, "field to sort by");
  };
  if (!query.sort.empty()) column_of(query.sort);

  GroupingFold fold(profile, keys, kinds, query.match, kernel_level, query.memory);
  table.warnings = profile.run(fold).warnings();
  say_what_is_missing(profile, fold, query, table);
  for (const auto& [values, totals] : fold.rows) result.all_rows += totals;
  result.rows_before_limit = fold.rows.size();
  result.device_ns = fold.device_ns;
  result.unattributed_ns = fold.unattributed_ns;
  result.sorted_by = query.sort.empty() ? default_sort(kinds, result.all_rows, query.memory) : query.sort;
  for (Row& row : first_rows(fold, column_of(result.sorted_by), keys.size(), query.limit)) {
    for (const Field& field : fields) row.keys.emplace_back(row.totals.*field.value);
    table.rows.push_back(std::move(row.keys));
    result.totals.push_back(row.totals);
  }
  return result;
}

}  // namespace opscope::analysis
