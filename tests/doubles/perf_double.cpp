// Preloaded, this gives any machine hardware counters that the real kernel serves: cycles are nanoseconds on
// the CPU and cache misses are page faults, and the other two are refused. PERF_DOUBLE_FORBIDS refuses all
// four.
#include <dlfcn.h>
#include <linux/perf_event.h>
#include <sys/syscall.h>

#include <cerrno>
#include <cstdlib>

extern "C" long syscall(long number, long a, long b, long c, long d, long e, long f) {
  static const auto real = reinterpret_cast<long (*)(long, ...)>(::dlsym(RTLD_NEXT, "syscall"));
  if (number != SYS_perf_event_open) return real(number, a, b, c, d, e, f);
  perf_event_attr event = *reinterpret_cast<const perf_event_attr*>(a);
  const bool is_forbidden = std::getenv("PERF_DOUBLE_FORBIDS") != nullptr || event.exclude_kernel == 0;
  if (is_forbidden ||
      (event.config != PERF_COUNT_HW_CPU_CYCLES && event.config != PERF_COUNT_HW_CACHE_MISSES)) {
    errno = is_forbidden ? EACCES : ENOENT;
    return -1;
  }
  event.type = PERF_TYPE_SOFTWARE;
  event.config =
      event.config == PERF_COUNT_HW_CPU_CYCLES ? PERF_COUNT_SW_TASK_CLOCK : PERF_COUNT_SW_PAGE_FAULTS;
  return real(number, &event, b, c, d, e);
}
