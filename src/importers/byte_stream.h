#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>

namespace opscope::importers {

// A file's bytes in order, through gzip or zstd where its first bytes say so.
class ByteStream {
 public:
  // Throws std::filesystem::filesystem_error if it cannot be opened, and `read` does if it cannot be read.
  explicit ByteStream(const std::filesystem::path& path);
  ByteStream(ByteStream&&) noexcept;
  ~ByteStream();

  // Fills the buffer, unless the bytes end first.
  size_t read(char* into, size_t size);

  bool is_compressed() const;
  // Whether the compressed data ended early or was damaged. All before that has been delivered.
  bool is_cut() const;
  // The bytes of the file that were taken since the last call, for showing progress.
  uint64_t take_progress();

 private:
  class Decoder;
  std::unique_ptr<Decoder> decoder_;
};

}  // namespace opscope::importers
