#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>

#include "support/error.h"

struct zip;

namespace opscope::importers::executorch {

// The ZIP archive that an ETRecord is. Each of these throws Error for a bad file.
class RecordArchive {
 public:
  explicit RecordArchive(std::filesystem::path file);

  std::optional<std::string> member(const std::string& name) const;
  Error damage(std::string_view why) const;

 private:
  std::filesystem::path file_;
  std::unique_ptr<zip, void (*)(zip*)> archive_;
};

}  // namespace opscope::importers::executorch
