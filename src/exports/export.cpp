#include "exports/export.h"

#include "analysis/choice.h"
#include "exports/forms.h"
#include "support/error.h"

namespace opscope::exports {

Export::Export(const Query& query, std::vector<std::filesystem::path> inputs)
    : form_(static_cast<Form>(analysis::choose(query.form, kFormNames, "form"))),
      file_(query.file),
      inputs_(std::move(inputs)),
      steps_(parse_bounds(query.steps, "--steps")),
      seconds_(parse_bounds(query.seconds, "--time")) {
  constexpr std::array<std::string_view, 2> kValues = {"cpu-time", "gpu-time"};
  if (query.value.empty()) return;
  if (form_ != Form::kFolded) throw Error("a pprof file holds every value. Leave out --value.");
  folds_device_time_ = analysis::choose(query.value, kValues, "value") == 1;
}

std::vector<std::string> Export::write(const model::Profile& profile) const {
  WholeFile file(file_, inputs_);
  const Selection selection(profile, steps_, seconds_);
  const model::Report report = form_ == Form::kFolded
                                   ? write_folded(profile, selection, folds_device_time_, file)
                               : form_ == Form::kPprof ? write_pprof(profile, selection, file)
                                                       : write_ddtrace_pprof(profile, selection, file);
  file.finish();
  return report.warnings();
}

}  // namespace opscope::exports
