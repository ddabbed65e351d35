// The folder that `rocprof-compute profile` leaves, of any version: which files hold what.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "importers/rocprof/files.h"

namespace opscope::importers::rocprof {

// One machine's part of a workload.
struct Node {
  std::string name;  // empty where the workload is of one machine
  std::filesystem::path folder;

  // The file of this stem, compressed or not.
  std::optional<File> file(std::string_view stem) const;

  // The one file with all passes joined, or else those of each pass. Throws Error if there are none.
  std::vector<File> counter_files() const;

  // The markers of one pass, with the files that say which of them launched each kernel. Where the pass
  // left none of the latter, the markers of every pass. Empty if there are no markers.
  std::vector<File> marker_files() const;

  // The first GPU's measured ceilings above 0, by the keys of roofline.csv: HBMBW, FP32FLOPS, MFMAI8OPS.
  std::map<std::string, double> ceilings() const;

  // From profiling_config.yaml.
  std::vector<std::string> blocks_collected() const;  // empty: all
  std::string iteration_multiplexing() const;         // empty: off
};

// Empty if the folder is not a workload.
std::vector<Node> nodes_of(const std::filesystem::path& folder);

// "SQ_LEVEL_WAVES" for SQ_LEVEL_WAVES.csv and results_SQ_LEVEL_WAVES.csv
std::string pass_name(const File& file);

}  // namespace opscope::importers::rocprof
