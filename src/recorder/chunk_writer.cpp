#include "recorder/chunk_writer.h"

#include <algorithm>

#include "recorder/clock.h"

namespace opscope::recorder {

void ChunkWriter::open_next(OutputFile& file, size_t room, const Preface& preface) {
  // Each chunk is a stall, and the last one's unused tail is wasted. So sizes double at first, from a block
  // for the sake of short threads, and then keep to an eighth of what came before.
  constexpr uint64_t kDoubleUpTo = uint64_t{32} * 1024;
  const uint64_t grown =
      std::clamp<uint64_t>(bytes_ / 8, std::min(bytes_, kDoubleUpTo), format::kMaxChunkBytes);
  const uint64_t wanted = std::max<uint64_t>(grown, room + sizeof(format::ChunkHeader));
  const auto size =
      static_cast<uint32_t>((wanted + format::kBlockBytes - 1) / format::kBlockBytes * format::kBlockBytes);
  std::unique_ptr<Mapping> next = file.extend(size);
  seal();
  mapping_ = std::move(next);
  header_ = reinterpret_cast<format::ChunkHeader*>(mapping_->data());
  *header_ = {.magic = 0,
              .size = size,
              .stream = stream_,
              .sequence = chunks_++,
              .thread_id = preface.thread_id,
              .used = 0,
              .seal = 0,
              .spans_before = preface.spans_before,
              .base_ticks = preface.base_ticks,
              .anchor = take_anchor()};
  std::atomic_ref(header_->magic).store(format::kChunkMagic, std::memory_order_release);
  cursor_ = mapping_->data() + sizeof(format::ChunkHeader);
  end_ = mapping_->data() + size;
  bytes_ += size;
}

void ChunkWriter::seal() {
  if (header_ == nullptr) return;
  const uint8_t* records = mapping_->data() + sizeof(format::ChunkHeader);
  std::atomic_ref(header_->seal)
      .store(format::seal_of(*header_, {records, cursor_}), std::memory_order_release);
}

}  // namespace opscope::recorder
