#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "model/profile.h"
#include "support/files.h"

namespace opscope::exports {

// Writes pprof's gzipped protobuf as it goes. Each string, function and location goes out when it is first
// used.
class PprofWriter {
 public:
  struct ValueType {
    std::string_view name;
    std::string_view unit;
  };

  struct Label {
    std::string_view key;
    std::variant<std::string, int64_t> value;
  };

  PprofWriter(WholeFile& file, std::span<const ValueType> types);
  ~PprofWriter();

  uint64_t location(std::string_view function, std::string_view file, int64_t line);
  // `locations` start at the leaf.
  void add_sample(std::span<const uint64_t> locations, std::span<const int64_t> values,
                  std::span<const Label> labels);
  void finish(const model::Report& report, std::string_view default_type);

 private:
  struct Deflater;

  int64_t string(std::string_view text);
  void flush(bool is_last);

  WholeFile& file_;
  std::unique_ptr<Deflater> deflater_;
  std::string pending_;
  std::map<std::string, int64_t, std::less<>> strings_;
  std::map<std::pair<int64_t, int64_t>, uint64_t> functions_;
  std::map<std::pair<uint64_t, int64_t>, uint64_t> locations_;
};

}  // namespace opscope::exports
