#include "recorder/cpu_name.h"

#include <array>

#ifdef __x86_64__
#include <cpuid.h>
#endif

namespace opscope::recorder {

std::string cpu_name() {
  std::array<unsigned, 13> words{};
#ifdef __x86_64__
  for (size_t part = 0; part < 3; ++part) {
    unsigned* at = &words[part * 4];
    if (__get_cpuid(0x80000002U + static_cast<unsigned>(part), at, at + 1, at + 2, at + 3) == 0) return {};
  }
#endif
  std::string name = reinterpret_cast<const char*>(words.data());
  name.erase(name.find_last_not_of(' ') + 1);
  return name.erase(0, name.find_first_not_of(' '));
}

}  // namespace opscope::recorder
