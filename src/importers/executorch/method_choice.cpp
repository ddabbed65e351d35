#include "importers/executorch/method_choice.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "importers/executorch/node_metadata.h"
#include "support/error.h"

namespace opscope::importers::executorch {
namespace {

// The last passes of an export swap some operators for others, so a few may differ in the right record.
struct Fit {
  int agreeing = 0;
  int differing = 0;
  bool has_other_delegates = false;
  std::string first_difference;

  bool is_good() const { return !has_other_delegates && differing <= agreeing; }
  int score() const { return agreeing - differing; }

  void differ(const Instruction& instruction, std::string_view ran, std::string_view recorded) {
    if (differing++ == 0)
      first_difference =
          fmt::format("instruction {} ran {}, where the record has {}", instruction.index, ran, recorded);
  }
};

void compare(const Instruction& instruction, const Method& method, Fit& fit) {
  const bool ran_delegate = instruction.is(kDelegateCall);
  const bool has_delegate = method.delegates.contains(instruction.index);
  const std::string_view ran =
      instruction.inner.empty() ? "" : operator_of_event(instruction.inner.front().event->name);
  const auto origin = method.instructions.find(instruction.index);
  const bool has_operator = origin != method.instructions.end() && !origin->second.operators.empty();
  if (!ran_delegate && ran.empty()) return;
  const std::string_view recorded = has_delegate   ? "a delegate"
                                    : has_operator ? std::string_view(origin->second.operators.front())
                                                   : "nothing";
  if (ran_delegate != has_delegate) {
    fit.has_other_delegates = true;
    fit.differ(instruction, ran_delegate ? "a delegate" : ran, recorded);
  } else if (ran_delegate || (has_operator && std::ranges::count(origin->second.operators, ran) > 0)) {
    ++fit.agreeing;
  } else if (has_operator || ran != "copy") {  // The copies that write buffers back are added last of all.
    fit.differ(instruction, ran, recorded);
  }
}

Fit fit_of(const Run& run, const Method& method) {
  // A record leaves out the instructions of branches and loops.
  const bool has_jumps =
      std::ranges::any_of(run.instructions, [](const Instruction& each) { return each.is(kJumpCall); });
  Fit fit;
  for (const Instruction& instruction : run.instructions) {
    if (instruction.chain == 0 && (!has_jumps || method.instructions.contains(instruction.index)))
      compare(instruction, method, fit);
  }
  return fit;
}

}  // namespace

MethodChoice::MethodChoice(const Input& dump) : dump_(dump) {
  const Options& options = dump.options();
  if (options.etrecord.empty()) {
    if (!options.method.empty())
      throw Error("a method is chosen from an ETRecord. Give one with --etrecord.");
    return;
  }
  methods_ = read_record(options.etrecord);
  std::ranges::stable_partition(methods_, [](const Method& method) { return method.name == "forward"; });
  if (options.method.empty()) return;
  std::vector<std::string> names;
  names.reserve(methods_.size());
  for (const Method& method : methods_) names.push_back(method.name);
  std::erase_if(methods_, [&](const Method& method) { return method.name != options.method; });
  if (methods_.empty()) {
    throw Error(fmt::format("the ETRecord '{}' has no method '{}'. Choose from: {}.",
                            options.etrecord.string(), options.method, fmt::join(names, ", ")));
  }
}

const Method* MethodChoice::method_of(const Run& run) {
  if (methods_.empty() || run.instructions.empty()) return nullptr;
  std::vector<Fit> fits;
  fits.reserve(methods_.size());
  for (const Method& method : methods_) fits.push_back(fit_of(run, method));
  const auto rank = [](const Fit& fit) { return std::pair{fit.is_good(), fit.score()}; };
  const auto best = std::ranges::max_element(fits, {}, rank);
  if (!best->is_good()) {
    if (misfitted_runs_++ == 0) first_misfit_ = best->first_difference;
    return nullptr;
  }
  ++fitted_runs_;
  const Method& method = methods_[static_cast<size_t>(best - fits.begin())];
  if (std::ranges::count(fits, rank(*best), rank) > 1)
    notes_.insert(fmt::format("several methods of the ETRecord fit, and '{}' was taken; choose with --method",
                              method.name));
  if (best->differing > 0) {
    notes_.insert(fmt::format(
        "{} of {} instructions differ from the ETRecord's ({}); check that it is from the same export",
        best->differing, best->differing + best->agreeing, best->first_difference));
  }
  return &method;
}

std::vector<std::string> MethodChoice::notes() const {
  std::vector<std::string> notes(notes_.begin(), notes_.end());
  if (misfitted_runs_ == 0) return notes;
  if (fitted_runs_ == 0) {
    throw Error(fmt::format(
        "the ETRecord '{}' is not that of '{}': {}. Give the record from the export that made the program.",
        dump_.options().etrecord.string(), dump_.path().string(), first_misfit_));
  }
  notes.push_back(fmt::format("{} of {} runs in {} do not fit the ETRecord, and have no layers ({})",
                              misfitted_runs_, misfitted_runs_ + fitted_runs_, dump_.name(), first_misfit_));
  return notes;
}

}  // namespace opscope::importers::executorch
