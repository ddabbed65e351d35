// A workload's sysinfo.csv, in the names of rocprofiler-compute 3 whichever version wrote it.
#pragma once

#include <array>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace opscope::importers::rocprof {

// The fields that formulas can use.
inline constexpr auto kSpecNames = std::to_array<std::string_view>(
    {"se_per_gpu",       "sa_per_se",        "pipes_per_gpu",    "cu_per_gpu", "simd_per_cu",
     "sqc_per_gpu",      "lds_banks_per_cu", "max_waves_per_cu", "wave_size",  "workgroup_max_size",
     "num_xcd",          "total_l2_chan",    "l2_banks",         "gpu_l1",     "gpu_l2",
     "num_hbm_channels", "hbm_bw",           "max_sclk",         "max_mclk",   "cur_sclk",
     "cur_mclk"});

// Other versions' names for fields.
inline constexpr auto kOtherFieldNames = std::to_array<std::pair<std::string_view, std::string_view>>(
    {{"gpu_soc", "gpu_arch"},
     {"name", "gpu_model"},
     {"L1", "gpu_l1"},
     {"L2", "gpu_l2"},
     {"hbmBW", "hbm_bw"},
     {"numSE", "se_per_gpu"},
     {"numCU", "cu_per_gpu"},
     {"numSIMD", "simd_per_cu"},
     {"numSQC", "sqc_per_gpu"},
     {"waveSize", "wave_size"},
     {"maxWavesPerCU", "max_waves_per_cu"},
     {"maxWorkgroupSize", "workgroup_max_size"},
     {"sclk", "max_sclk"},
     {"mclk", "max_mclk"},
     {"L2Banks", "total_l2_chan"},
     {"LDSBanks", "lds_banks_per_cu"},
     {"chip_id", "gpu_chip_id"},
     {"num_memory_channels", "num_hbm_channels"}});

class SystemInfo {
 public:
  using Fields = std::vector<std::pair<std::string, std::string>>;

  explicit SystemInfo(const std::filesystem::path& file);

  // Applies "name:value,name:value". Throws Error for a name or value that it does not know.
  void correct(std::string_view corrections);

  const Fields& fields() const { return fields_; }
  std::string text(std::string_view name) const;  // empty if it is not there
  std::optional<double> number(std::string_view name) const;
  std::string architecture() const;

 private:
  void set(std::string_view name, std::string value);
  void derive_absent_fields();

  Fields fields_;
};

}  // namespace opscope::importers::rocprof
