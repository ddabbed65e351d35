#include "format/process_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cmath>
#include <cstring>
#include <string>

#include "format/events.h"

namespace opscope::format {
namespace {

size_t read_at(int descriptor, void* into, size_t size, uint64_t offset) {
  size_t done = 0;
  while (done < size) {
    const ssize_t got =
        ::pread(descriptor, static_cast<char*>(into) + done, size - done, static_cast<off_t>(offset + done));
    if (got < 0 && errno == EINTR) continue;
    if (got <= 0) break;
    done += static_cast<size_t>(got);
  }
  return done;
}

Descriptor open_for_reading(const std::filesystem::path& path) {
  Descriptor descriptor(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!descriptor) {
    throw Error("cannot open '" + path.string() + "': " + std::generic_category().message(errno) +
                ". Check the file's permissions.");
  }
  return descriptor;
}

bool is_sound(const ChunkHeader& chunk) {
  return chunk.magic == kChunkMagic && chunk.size >= kBlockBytes && chunk.size <= kMaxChunkBytes &&
         chunk.size % kBlockBytes == 0 && chunk.used <= chunk.size - sizeof chunk;
}

}  // namespace

bool ProcessFile::has_magic(const std::filesystem::path& path) {
  std::array<char, 8> magic{};
  read_at(open_for_reading(path).get(), magic.data(), magic.size(), 0);
  return magic == kFileMagic;
}

ProcessFile::ProcessFile(std::filesystem::path path) : path_(std::move(path)) {
  const Descriptor descriptor = open_for_reading(path_);
  check_header(read_at(descriptor.get(), &header_, sizeof header_, 0));
  size_ = static_cast<uint64_t>(std::max<off_t>(::lseek(descriptor.get(), 0, SEEK_END), 0));
  header_.host.back() = header_.forked_from.back() = '\0';
  last_anchor_ = header_.second_anchor;
  truncated_ = size_ < header_.file_bytes;
  index_chunks(descriptor.get());
}

void ProcessFile::check_header(size_t bytes_read) const {
  const std::string name = "'" + path_.string() + "'";
  if (header_.magic == kFileMagic && header_.version > kVersion) {
    throw NewerFormat(name + " has recording format version " + std::to_string(header_.version) +
                      ", and this opscope reads up to version " + std::to_string(kVersion) +
                      ". Upgrade opscope to read it.");
  }
  const double rate = ns_per_tick(header_.first_anchor, header_.second_anchor);
  if (bytes_read < sizeof header_ || header_.magic != kFileMagic || header_.version == 0 ||
      header_.checksum != checksum_of(header_) || !(rate > 1e-3 && rate < 1e4)) {
    throw Error(name + " has a damaged or missing header. Copy the file again, or record again.");
  }
}

void ProcessFile::index_chunks(int descriptor) {
  for (uint64_t offset = kBlockBytes; offset < size_;) {
    ChunkHeader chunk{};
    if (read_at(descriptor, &chunk, sizeof chunk, offset) < sizeof chunk) break;
    if (!is_sound(chunk)) {
      // A kill can leave a chunk that was reserved but never opened. That one has no magic and no records.
      if ((chunk.magic != 0 || chunk.used != 0) && !first_damage_) first_damage_ = offset;
      offset += kBlockBytes;
      continue;
    }
    streams_[chunk.stream].push_back({offset, chunk});
    consider_anchor(chunk.anchor);
    offset += chunk.size;
    if (offset > std::max(size_, header_.file_bytes) && !first_damage_) first_damage_ = offset - chunk.size;
  }
}

void ProcessFile::consider_anchor(const ClockAnchor& anchor) {
  // A damaged anchor, or one taken after the machine slept, would rescale every time in the file.
  const double known = ns_per_tick(header_.first_anchor, header_.second_anchor);
  if (anchor.ticks > last_anchor_.ticks &&
      std::abs((ns_per_tick(header_.first_anchor, anchor) / known) - 1) < 2e-3) {
    last_anchor_ = anchor;
  }
}

ProcessFile::Reader::Reader(const ProcessFile& file)
    : descriptor_(open_for_reading(file.path())), buffer_(kMaxChunkBytes + kEventSlackBytes) {}

std::optional<std::span<const uint8_t>> ProcessFile::Reader::records(const Chunk& chunk) {
  const size_t got =
      read_at(descriptor_.get(), buffer_.data(), chunk.header.used, chunk.offset + sizeof(ChunkHeader));
  const std::span<const uint8_t> records(buffer_.data(), got);
  const uint32_t sealed = chunk.header.seal & UINT32_MAX;
  if (sealed > chunk.header.used) return std::nullopt;
  const bool can_check = chunk.header.seal != 0 && sealed <= got;
  if (can_check && seal_of(chunk.header, records.first(sealed)) != chunk.header.seal) return std::nullopt;
  return records;
}

}  // namespace opscope::format
