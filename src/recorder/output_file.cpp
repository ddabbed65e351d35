#include "recorder/output_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <system_error>
#include <utility>

#include "format/folder.h"
#include "recorder/clock.h"
#include "support/hash.h"

namespace opscope::recorder {
namespace {

[[noreturn]] void throw_errno(const char* doing) {
  throw std::system_error(errno, std::generic_category(), doing);
}

std::string file_name(std::string host) {
  std::ranges::replace(host, '/', '_');
  std::array<char, 16> nonce{};
  (void)std::snprintf(nonce.data(), nonce.size(), "%08x",
                      static_cast<uint32_t>(mix(ticks(), static_cast<uint64_t>(realtime_offset_ns()))));
  return host + "-" + std::to_string(::getpid()) + "-" + nonce.data() +
         std::string(format::kProcessFileSuffix);
}

// Writing, unlike ftruncate, makes the file system commit the space now and not in a later page fault.
void write_zeros(int descriptor, uint64_t offset, size_t size) {
  static std::array<char, size_t{64} * 1024> zeros;  // not const, so that it takes no room in the library
  while (size > 0) {
    const ssize_t wrote =
        ::pwrite(descriptor, zeros.data(), std::min(size, zeros.size()), static_cast<off_t>(offset));
    if (wrote < 0 && errno == EINTR) continue;
    if (wrote <= 0) throw_errno("cannot write");
    offset += static_cast<uint64_t>(wrote);
    size -= static_cast<size_t>(wrote);
  }
}

}  // namespace

Mapping::Mapping(int descriptor, uint64_t offset, size_t size) {
  // Pages can be larger than blocks, as on some Arm kernels.
  const size_t lead = offset % static_cast<size_t>(::sysconf(_SC_PAGESIZE));
  page_bytes_ = lead + size;
  pages_ = ::mmap(nullptr, page_bytes_, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor,
                  static_cast<off_t>(offset - lead));
  if (pages_ == MAP_FAILED) throw_errno("cannot map the file");
#ifdef MADV_POPULATE_WRITE
  // Takes the page faults here, where they count as overhead, and reports as EFAULT what would be a SIGBUS.
  if (::madvise(pages_, page_bytes_, MADV_POPULATE_WRITE) != 0 && errno == EFAULT) {
    ::munmap(pages_, page_bytes_);
    throw std::runtime_error("the file system cannot back the file");
  }
#endif
  data_ = static_cast<uint8_t*>(pages_) + lead;
}

Mapping::~Mapping() { ::munmap(pages_, page_bytes_); }

OutputFile::OutputFile(const std::string& folder, format::FileHeader header) {
  ::gethostname(header.host.data(), header.host.size() - 1);
  header.magic = {};
  header.version = format::kVersion;
  header.pid = static_cast<uint32_t>(::getpid());
  header.parent_pid = static_cast<uint32_t>(::getppid());
  header.first_anchor = first_anchor();
  header.second_anchor = take_second_anchor();
  header.realtime_offset_ns = realtime_offset_ns();
  header.checksum = format::checksum_of(header);
  header.file_bytes = format::kBlockBytes;
  name_ = file_name(header.host.data());
  path_ = folder + "/" + name_;
  open(O_CREAT | O_EXCL);
  try {
    header_ = extend(format::kBlockBytes);
  } catch (const std::runtime_error&) {
    ::unlink(path_.c_str());
    ::close(descriptor_);
    throw;
  }
  this->header() = header;
  std::atomic_thread_fence(std::memory_order_release);
  this->header().magic = format::kFileMagic;
}

OutputFile::~OutputFile() {
  if (descriptor_is_ours()) ::close(descriptor_);
}

void OutputFile::open(int flags) {
  descriptor_ = ::open(path_.c_str(), O_RDWR | O_CLOEXEC | flags, 0666);
  if (descriptor_ < 0) throw_errno("cannot open a file");
  // Leave the low numbers to the program, above all a closed stdin, stdout or stderr.
  for (const int floor : {512, 3}) {
    if (const int moved = ::fcntl(descriptor_, F_DUPFD_CLOEXEC, floor); moved >= 0) {
      ::close(std::exchange(descriptor_, moved));
      break;
    }
  }
  struct stat status{};
  if ((flags & O_CREAT) != 0 && ::fstat(descriptor_, &status) == 0) {
    device_ = status.st_dev;
    inode_ = status.st_ino;
  }
}

bool OutputFile::descriptor_is_ours() const {
  struct stat status{};
  return ::fstat(descriptor_, &status) == 0 && status.st_dev == device_ && status.st_ino == inode_;
}

void OutputFile::check_still_whole() {
  if (!descriptor_is_ours()) open(0);
  struct stat status{};
  if (!descriptor_is_ours() || ::fstat(descriptor_, &status) != 0 || status.st_nlink == 0) {
    throw std::runtime_error("the recording was deleted");
  }
  if (std::cmp_less(status.st_size, size_)) throw std::runtime_error("the recording was truncated");
}

void OutputFile::check_room(uint32_t size) const {
  rlimit limit{};
  if (::getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY &&
      size_ + size > limit.rlim_cur) {
    throw std::runtime_error("the file size limit (ulimit -f) is reached");
  }
  struct statvfs disk{};
  if (::fstatvfs(descriptor_, &disk) != 0 || disk.f_blocks == 0) return;
  // The program needs the last of the disk more than its profile does.
  const uint64_t floor = std::min<uint64_t>(uint64_t{256} << 20, disk.f_blocks * disk.f_frsize / 20);
  if (disk.f_bavail * disk.f_frsize < floor + size) throw std::runtime_error("the disk is nearly full");
}

std::unique_ptr<Mapping> OutputFile::extend(uint32_t size) {
  check_still_whole();
  check_room(size);
  write_zeros(descriptor_, size_, size);
  const uint64_t offset = std::exchange(size_, size_ + size);
  if (header_) header().file_bytes = size_;
  return std::make_unique<Mapping>(descriptor_, offset, size);
}

}  // namespace opscope::recorder
