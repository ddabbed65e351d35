#include "support/files.h"

#include <fmt/format.h>
#include <unistd.h>

#include <cerrno>
#include <fstream>

#include "support/environment.h"
#include "support/error.h"

namespace opscope {

namespace fs = std::filesystem;

void write_whole(const fs::path& file, std::string_view content, std::span<const fs::path> inputs) {
  std::error_code error;
  for (const fs::path& input : inputs) {
    if (fs::equivalent(input, file, error))
      throw Error(fmt::format("'{}' is an input. Give the output another name.", file.string()));
  }
  // Renaming over /dev/stdout or a pipe would replace it.
  const bool is_special = fs::exists(file, error) && !fs::is_regular_file(file, error);
  const fs::path draft = is_special ? file : fs::path(fmt::format("{}.{}.part", file.string(), ::getpid()));
  std::ofstream stream(draft, std::ios::binary);
  stream << content;
  stream.close();
  error = stream ? std::error_code() : std::error_code(errno, std::generic_category());
  if (!error && !is_special) fs::rename(draft, file, error);
  if (!error) return;
  if (!is_special) ::unlink(draft.c_str());
  throw Error(
      fmt::format("cannot write '{}': {}. Choose another place for it.", file.string(), error.message()));
}

fs::path cache_folder() {
  if (std::string chosen = environment("OPSCOPE_CACHE_DIR"); !chosen.empty()) return chosen;
  const std::string caches = environment("XDG_CACHE_HOME");
  return (caches.empty() ? fs::path(environment("HOME")) / ".cache" : fs::path(caches)) / "opscope";
}

}  // namespace opscope
