#pragma once

#include "exports/selection.h"
#include "model/profile.h"
#include "support/files.h"

namespace opscope::exports {

model::Report write_pprof(const model::Profile& profile, const Selection& selection, WholeFile& file);
model::Report write_ddtrace_pprof(const model::Profile& profile, const Selection& selection, WholeFile& file);
model::Report write_folded(const model::Profile& profile, const Selection& selection, bool device_time,
                           WholeFile& file);

}  // namespace opscope::exports
