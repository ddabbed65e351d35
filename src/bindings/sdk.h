#pragma once

#include <nanobind/nanobind.h>

namespace opscope {

// Contexts, custom operators and counters for Python, and the link to the SDK's library.
void bind_sdk(nanobind::module_& module);

}  // namespace opscope
