#include "importers/load.h"

#include <fmt/format.h>

#include <array>
#include <set>

#include "importers/recording/recording.h"
#include "support/error.h"

namespace opscope::importers {
namespace {

namespace fs = std::filesystem;

struct Importer {
  bool (*recognises)(const fs::path& input);
  std::unique_ptr<model::Source> (*open)(const fs::path& input, model::Paths& paths);
};

constexpr std::array kImporters = {
    Importer{recording::recognises, recording::open},
};

std::unique_ptr<model::Source> open(const fs::path& input, model::Paths& paths) {
  if (!fs::exists(input)) {
    throw Error(
        fmt::format("'{}' does not exist. Make a recording with: opscope run script.py", input.string()));
  }
  if (fs::is_directory(input) || fs::is_regular_file(input)) {
    for (const Importer& importer : kImporters) {
      if (importer.recognises(input)) return importer.open(input, paths);
    }
  }
  throw Error(
      fmt::format("'{}' is not a recording. Give the folder that `opscope run` made, such as train.opscope.",
                  input.string()));
}

}  // namespace

model::Profile load(const std::vector<fs::path>& inputs) {
  model::Profile profile;
  std::set<fs::path> seen;
  for (const fs::path& input : inputs) {
    try {
      profile.add(open(input, profile.paths()));
      if (!seen.insert(fs::canonical(input)).second) {
        throw Error(
            fmt::format("'{}' is given twice, which would double its times. Give it once.", input.string()));
      }
    } catch (const fs::filesystem_error& error) {
      throw Error(fmt::format("cannot read '{}': {}. Check the path and its permissions.", input.string(),
                              error.code().message()));
    }
  }
  return profile;
}

}  // namespace opscope::importers
