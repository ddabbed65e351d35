#pragma once

#include <nanobind/nanobind.h>

namespace opscope {

// Adds the counters, the markers and the sources of device work, to opscope._capture.
void bind_devices(nanobind::module_& module);

// Call before the session stops.
void stop_devices();

}  // namespace opscope
