#include "importers/input.h"

#include <algorithm>

namespace opscope::importers {

Input::Input(std::filesystem::path path, Options options)
    : path_(std::move(path)), options_(std::move(options)), is_folder_(is_directory(path_)) {
  if (is_folder_) return;
  head_.resize(kHeadBytes);
  head_.resize(stream().read(head_.data(), head_.size()));
}

std::string_view Input::text() const {
  std::string_view text = head_;
  if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
  return text.substr(std::min(text.find_first_not_of(" \t\r\n"), text.size()));
}

}  // namespace opscope::importers
