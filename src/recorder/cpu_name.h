#pragma once

#include <string>

namespace opscope::recorder {

// The CPU's model, as /proc/cpuinfo gives it; empty where the CPU does not say. That file can take many
// milliseconds to read, so this asks the CPU.
std::string cpu_name();

}  // namespace opscope::recorder
