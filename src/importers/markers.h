// Stacked markers: ranges whose text carries their whole path, as `a/b:#n@file:line/#n@file:line`.
// rocprofiler-compute's torch trace and `opscope run --markers` write them.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "model/paths.h"

namespace opscope::importers {

// Nothing if the text is not a stacked marker.
std::optional<model::PathId> stacked_marker_path(std::string_view text, model::Paths& paths);

// The position inside one name of a marker, which was called at `file` and `line`. It knows the names of
// rocprofiler-compute's wrappers, and the pseudo-files, whose line is 0.
model::Position enter_marker(model::Position caller, std::string_view name, std::string_view file,
                             std::string_view line, model::Paths& paths);

// Undoes %XX.
std::string percent_decoded(std::string_view text);

}  // namespace opscope::importers
