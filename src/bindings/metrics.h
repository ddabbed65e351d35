#pragma once

#include <nanobind/nanobind.h>

namespace opscope {

void bind_metrics(nanobind::module_& module);

}  // namespace opscope
