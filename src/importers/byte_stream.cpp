#include "importers/byte_stream.h"

#include <fcntl.h>
#include <zlib.h>
#include <zstd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <string_view>
#include <vector>

#include "support/descriptor.h"

namespace opscope::importers {

namespace fs = std::filesystem;

class ByteStream::Decoder {
 public:
  explicit Decoder(const fs::path& path) : path_(path), file_(::open(path.c_str(), O_RDONLY | O_CLOEXEC)) {
    if (!file_) fail();
    refill();
    constexpr int kGzipWindow = MAX_WBITS + 16;
    // A zstd file may start with a skippable frame, as pzstd's do.
    const bool is_zstd =
        pending_.starts_with("\x28\xb5\x2f\xfd") ||
        (pending_.size() > 4 && (pending_[0] & 0xf0) == 0x50 && pending_.substr(1, 3) == "\x2a\x4d\x18");
    is_gzip = pending_.starts_with("\x1f\x8b");
    if (is_gzip && inflateInit2(&gzip_, kGzipWindow) != Z_OK) throw std::bad_alloc();
    if (is_zstd) zstd.reset(ZSTD_createDStream());
    if (is_zstd && !zstd) throw std::bad_alloc();
  }
  Decoder(const Decoder&) = delete;
  ~Decoder() {
    if (is_gzip) inflateEnd(&gzip_);
  }

  // 0 only at the end.
  size_t read_some(char* into, size_t size) {
    if (!is_gzip && !zstd) {
      if (pending_.empty()) return read_file(into, size);
      const size_t count = pending_.copy(into, size);
      pending_.remove_prefix(count);
      return count;
    }
    while (!has_ended_) {
      if (pending_.empty()) refill();
      const bool is_last = pending_.empty();
      if (is_last && !is_in_frame_) break;
      const size_t count = is_gzip ? inflate_some(into, size) : decompress_some(into, size);
      if (count > 0) return count;
      if (is_last) end(is_in_frame_);
    }
    return 0;
  }

  bool is_gzip = false;
  std::unique_ptr<ZSTD_DStream, decltype(&ZSTD_freeDStream)> zstd{nullptr, ZSTD_freeDStream};
  bool is_cut = false;
  uint64_t progress = 0;

 private:
  [[noreturn]] void fail() const {
    throw fs::filesystem_error("read", path_, {errno, std::generic_category()});
  }

  void end(bool early) {
    has_ended_ = true;
    is_cut = is_cut || early;
  }

  size_t read_file(char* into, size_t size) {
    ssize_t count = 0;
    while ((count = ::read(file_.get(), into, size)) < 0) {
      if (errno != EINTR) fail();
    }
    progress += static_cast<uint64_t>(count);
    return static_cast<size_t>(count);
  }

  void refill() { pending_ = {buffer_.data(), read_file(buffer_.data(), buffer_.size())}; }

  size_t inflate_some(char* into, size_t size) {
    // Members may follow one another. Anything else after one is padding, as it is to gzip.
    if (!is_in_frame_ && pending_.front() != '\x1f') {
      end(false);
      return 0;
    }
    const auto room = static_cast<uInt>(std::min<size_t>(size, UINT32_MAX));
    gzip_.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(pending_.data()));
    gzip_.avail_in = static_cast<uInt>(pending_.size());
    gzip_.next_out = reinterpret_cast<Bytef*>(into);
    gzip_.avail_out = room;
    const int status = inflate(&gzip_, Z_NO_FLUSH);
    pending_.remove_prefix(pending_.size() - gzip_.avail_in);
    const size_t count = room - gzip_.avail_out;
    is_in_frame_ = status != Z_STREAM_END;
    if (status == Z_STREAM_END) inflateReset(&gzip_);
    if (status != Z_STREAM_END && status != Z_OK && status != Z_BUF_ERROR) end(true);
    return count;
  }

  size_t decompress_some(char* into, size_t size) {
    ZSTD_inBuffer in{pending_.data(), pending_.size(), 0};
    ZSTD_outBuffer out{into, size, 0};
    const size_t status = ZSTD_decompressStream(zstd.get(), &out, &in);
    pending_.remove_prefix(in.pos);
    is_in_frame_ = status != 0;
    if (ZSTD_isError(status) != 0) end(true);
    return out.pos;
  }

  fs::path path_;
  Descriptor file_;
  std::vector<char> buffer_ = std::vector<char>(size_t{1} << 16);
  std::string_view pending_;
  z_stream gzip_{};
  bool is_in_frame_ = false;
  bool has_ended_ = false;
};

ByteStream::ByteStream(const fs::path& path) : decoder_(std::make_unique<Decoder>(path)) {}
ByteStream::ByteStream(ByteStream&&) noexcept = default;
ByteStream::~ByteStream() = default;

size_t ByteStream::read(char* into, size_t size) {
  size_t total = 0;
  while (total < size) {
    const size_t count = decoder_->read_some(into + total, size - total);
    if (count == 0) break;
    total += count;
  }
  return total;
}

bool ByteStream::is_compressed() const { return decoder_->is_gzip || decoder_->zstd; }
bool ByteStream::is_cut() const { return decoder_->is_cut; }
uint64_t ByteStream::take_progress() { return std::exchange(decoder_->progress, 0); }

}  // namespace opscope::importers
