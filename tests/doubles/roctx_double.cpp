// The five symbols that both of AMD's ROCTX libraries export.
#include <cstdint>

#include "range_log.h"

extern "C" {

int roctxRangePushA(const char* text) { return range_log::push(text); }
int roctxRangePop() { return range_log::pop(); }

// rocprofv3 ties a kernel only to the innermost pushed range, so markers of these kinds would be a fault.
void roctxMarkA(const char* /*text*/) { std::abort(); }
uint64_t roctxRangeStartA(const char* /*text*/) { std::abort(); }
void roctxRangeStop(uint64_t /*range*/) { std::abort(); }
}
