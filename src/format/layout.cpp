#include "format/layout.h"

#include <cstring>

#include "support/hash.h"

namespace opscope::format {

uint64_t seal_of(const ChunkHeader& header, std::span<const uint8_t> records) {
  uint64_t state = records.size();
  const auto absorb = [&state](uint64_t word) {
    state = std::rotl((state ^ word) * 0x9e3779b97f4a7c15U, 29);
  };
  for (const uint64_t word :
       {uint64_t{header.stream}, uint64_t{header.sequence}, uint64_t{header.thread_id}, header.spans_before,
        header.base_ticks, header.anchor.ticks, static_cast<uint64_t>(header.anchor.monotonic_ns)}) {
    absorb(word);
  }
  size_t at = 0;
  for (; at + 8 <= records.size(); at += 8) absorb(load_unaligned<uint64_t>(&records[at]));
  uint64_t tail = 0;
  if (at < records.size()) std::memcpy(&tail, &records[at], records.size() - at);
  absorb(tail);
  return ((state ^ (state << 32)) & 0xffffffff00000000U) | records.size();
}

}  // namespace opscope::format
