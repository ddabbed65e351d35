#pragma once

#include <sys/types.h>

#include <cstdint>
#include <memory>
#include <string>

#include "format/layout.h"

namespace opscope::recorder {

// A writable, shared mapping of part of a file.
class Mapping {
 public:
  Mapping(int descriptor, uint64_t offset, size_t size);
  Mapping(const Mapping&) = delete;
  Mapping& operator=(const Mapping&) = delete;
  ~Mapping();

  uint8_t* data() const { return data_; }

 private:
  void* pages_;
  size_t page_bytes_;
  uint8_t* data_;
};

// One process's file. It turns each way that a mapped file can kill its writer (a full disk, a size limit, a
// descriptor that the program closed and reused) into a std::runtime_error beforehand. Not thread-safe.
class OutputFile {
 public:
  // Fills in the fields of `header` that describe this process and its clock.
  OutputFile(const std::string& folder, format::FileHeader header);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  const std::string& name() const { return name_; }
  format::FileHeader& header() { return *reinterpret_cast<format::FileHeader*>(header_->data()); }

  // Appends `size` zero bytes, a multiple of the block size, and maps them.
  std::unique_ptr<Mapping> extend(uint32_t size);

 private:
  void open(int flags);
  bool descriptor_is_ours() const;
  void check_still_whole();
  void check_room(uint32_t size) const;

  std::string name_;
  std::string path_;
  int descriptor_ = -1;
  dev_t device_ = 0;
  ino_t inode_ = 0;
  uint64_t size_ = 0;
  std::unique_ptr<Mapping> header_;
};

}  // namespace opscope::recorder
