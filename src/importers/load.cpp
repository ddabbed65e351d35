#include "importers/load.h"

#include <fmt/format.h>

#include <algorithm>
#include <optional>
#include <set>

#include "importers/executorch/executorch.h"
#include "importers/formats.h"
#include "importers/looks_like.h"
#include "support/error.h"
#include "support/text.h"

namespace opscope::importers {
namespace {

namespace fs = std::filesystem;

constexpr int kMaxFolderDepth = 3;

struct Found {
  fs::path path;
  const Importer* importer;
  bool was_named;  // by the user, and not found in a folder
};

const Importer* importer_of(const Input& input) {
  const auto found =
      std::ranges::find_if(importers(), [&](const Importer& each) { return each.recognises(input); });
  return found == importers().end() ? nullptr : &*found;
}

bool is_packed_copy(const fs::path& file) {
  const bool is_packed = file.extension() == ".gz" || file.extension() == ".zst";
  return is_packed && fs::is_regular_file(fs::path(file).replace_extension());
}

class Finder {
 public:
  explicit Finder(model::Report& report) : report_(report) {}

  void add(const fs::path& path) {
    if (!fs::exists(path)) {
      throw Error(
          fmt::format("'{}' does not exist. Make a recording with: opscope run script.py", path.string()));
    }
    if (!fs::is_directory(path) && !fs::is_regular_file(path)) {
      throw Error(fmt::format(
          "'{}' is not a recording or a trace: it is a pipe or a device. Save it to a file first.",
          path.string()));
    }
    const Input input(path);
    const size_t before = found.size();
    if (const Importer* importer = importer_of(input)) {
      keep({path, importer, true});
    } else if (input.is_folder()) {
      search(path, 1);
    }
    if (found.size() == before) throw not_a_trace(input, looks_like(input));
  }

  std::vector<Found> found;

 private:
  void keep(Found input) {
    if (seen_.insert(fs::canonical(input.path)).second) {
      found.push_back(std::move(input));
      return;
    }
    throw Error(
        fmt::format("'{}' is given twice, which would double its times. Give it once.", input.path.string()));
  }

  // A folder's own traces, or else those of its subfolders.
  void search(const fs::path& folder, int depth) {
    std::vector<fs::path> entries(fs::directory_iterator(folder), {});
    std::erase_if(entries, [](const fs::path& entry) { return entry.filename().string().starts_with('.'); });
    std::ranges::sort(entries, [](const fs::path& left, const fs::path& right) {
      return natural_less(left.string(), right.string());
    });
    const size_t before = found.size();
    for (const fs::path& entry : entries) {
      if (fs::is_regular_file(entry)) consider(entry);
    }
    if (found.size() > before || depth == kMaxFolderDepth) return;
    for (const fs::path& entry : entries) {
      if (fs::is_directory(entry) && !consider(entry)) search(entry, depth + 1);
    }
  }

  bool consider(const fs::path& entry) {
    try {
      const Input input(entry);
      const Importer* importer = importer_of(input);
      if (importer == nullptr) {
        // A rank that died before it wrote leaves an empty file.
        if (!input.is_folder() && input.head().empty() && input.name().find(".json") != std::string::npos)
          report_.skip("empty files", input.name(), 0);
        return false;
      }
      if (is_packed_copy(entry)) {
        report_.skip("compressed copies of other files", input.name(), 0);
      } else if (!seen_.contains(fs::canonical(entry)) || !fs::is_symlink(entry)) {
        keep({entry, importer, false});
      }
    } catch (const fs::filesystem_error&) {
      report_.skip("unreadable files", entry.filename().string(), 0);
    }
    return true;
  }

  model::Report& report_;
  std::set<fs::path> seen_;
};

template <class Work>
void naming_the_path(const fs::path& input, const Work& work) {
  try {
    work();
  } catch (const fs::filesystem_error& error) {
    throw Error(fmt::format("cannot read '{}': {}. Check the path and its permissions.", input.string(),
                            error.code().message()));
  }
}

}  // namespace

model::Profile load(const std::vector<fs::path>& inputs, const model::Progress& progress,
                    const Options& options) {
  model::Profile profile;
  Finder finder(profile.opening());
  for (const fs::path& input : inputs) naming_the_path(input, [&] { finder.add(input); });
  const auto is_dump = [](const Found& input) { return input.importer->open == executorch::open; };
  if (options != Options{} && std::ranges::none_of(finder.found, is_dump)) {
    throw Error(
        "an ETRecord, a method and a tick rate are only for ExecuTorch's ETDump files, and no input is one. "
        "Leave those options out.");
  }
  uint64_t total = 1;
  uint64_t done = 0;
  for (const Found& input : finder.found)
    total += fs::is_directory(input.path) ? 0 : fs::file_size(input.path);
  const model::Advance advance = [&](uint64_t more) {
    done += more;
    if (progress) progress(std::min(0.99, static_cast<double>(done) / static_cast<double>(total)));
  };
  // One bad rank in a folder leaves the others to be read.
  std::optional<Error> first_failure;
  for (const Found& input : finder.found) {
    try {
      naming_the_path(input.path, [&] {
        profile.add(input.importer->open(Input(input.path, options), profile.paths(), advance));
      });
    } catch (const Error& error) {
      if (input.was_named) throw;
      profile.opening().skip("unreadable files", input.path.filename().string(), 0);
      profile.opening().notes.emplace_back(error.what());
      if (!first_failure) first_failure = error;
    }
  }
  if (profile.sources().empty() && first_failure) throw Error(*first_failure);
  profile.on_progress(progress);
  return profile;
}

}  // namespace opscope::importers
