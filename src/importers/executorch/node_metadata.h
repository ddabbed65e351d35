// The texts that an exported graph keeps about each node.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "importers/executorch/record.h"

namespace opscope::importers::executorch {

// From "L__self__,,app.Net;L__self__fc@1,fc,torch.nn.modules.linear.Linear".
std::vector<Layer> layers_in(std::string_view module_stack);

// The "file:line" of a traceback's innermost frame outside torch; empty if there is none.
std::string user_line_in(std::string_view traceback);

// "addmm", from "executorch.exir.dialects.edge.ops.aten.addmm.default" or from "native_call_addmm.out". The
// second gives nothing for an event that is not a kernel's.
std::string_view operator_of_target(std::string_view target);
std::string_view operator_of_event(std::string_view name);

}  // namespace opscope::importers::executorch
