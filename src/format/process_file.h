#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <span>
#include <vector>

#include "format/layout.h"
#include "support/descriptor.h"
#include "support/error.h"

namespace opscope::format {

struct Chunk {
  uint64_t offset;
  ChunkHeader header;
};

// A file that only a later release can read.
class NewerFormat : public Error {
 public:
  using Error::Error;
};

// The index of one process's file. It reads with pread, so a file that shrinks meanwhile does no harm.
class ProcessFile {
 public:
  static bool has_magic(const std::filesystem::path& path);

  // Throws NewerFormat, or Error if the header is unusable.
  explicit ProcessFile(std::filesystem::path path);

  const std::filesystem::path& path() const { return path_; }
  const FileHeader& header() const { return header_; }
  uint64_t size() const { return size_; }
  // Each stream's chunks, in the order written.
  const std::map<StreamId, std::vector<Chunk>>& streams() const { return streams_; }
  // The two anchors furthest apart, for the best estimate of the clock's rate.
  const ClockAnchor& last_anchor() const { return last_anchor_; }
  // The first bytes that belong to no chunk and are not blank.
  std::optional<uint64_t> first_damage() const { return first_damage_; }
  bool truncated() const { return truncated_; }

  class Reader {
   public:
    explicit Reader(const ProcessFile& file);
    // The chunk's records, valid until the next call, or nothing if they fail their checksum.
    std::optional<std::span<const uint8_t>> records(const Chunk& chunk);

   private:
    Descriptor descriptor_;
    std::vector<uint8_t> buffer_;
  };

 private:
  void check_header(size_t bytes_read) const;
  void index_chunks(int descriptor);
  void consider_anchor(const ClockAnchor& anchor);

  std::filesystem::path path_;
  FileHeader header_{};
  uint64_t size_ = 0;
  std::map<StreamId, std::vector<Chunk>> streams_;
  ClockAnchor last_anchor_{};
  std::optional<uint64_t> first_damage_;
  bool truncated_ = false;
};

}  // namespace opscope::format
