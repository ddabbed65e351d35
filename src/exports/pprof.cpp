// pprof, in opscope's layout and in that of Datadog's PyTorch integration.
#include <fmt/format.h>

#include <algorithm>
#include <charconv>

#include "analysis/names.h"
#include "exports/forms.h"
#include "exports/pprof_writer.h"
#include "exports/stacks.h"

namespace opscope::exports {
namespace {

using Label = PprofWriter::Label;
using ValueType = PprofWriter::ValueType;

int64_t whole_flops(const Stack& stack) { return static_cast<int64_t>(std::min(stack.flops, 9e18)); }

uint64_t location_with_line(const model::Path& path, const model::Strings& strings, PprofWriter& writer) {
  const std::string_view place = strings[path.line];
  const size_t colon = std::min(place.rfind(':'), place.size());
  int64_t line = 0;
  if (colon < place.size()) std::from_chars(place.begin() + colon + 1, place.end(), line);
  return writer.location(strings[path.label], place.substr(0, colon), line);
}

std::vector<Label> labels_of(const model::Thread& thread, const Stack& stack, const model::Path& path) {
  const model::Process& process = *thread.process;
  std::vector<Label> labels;
  if (!process.name.empty()) labels.push_back({"process", process.name});
  if (process.rank) labels.push_back({"rank", std::to_string(*process.rank)});
  if (thread.id != model::kNoThread)
    labels.push_back({"thread", thread.name.empty() ? std::to_string(thread.id) : std::string(thread.name)});
  if (path.has_phase()) labels.push_back({"phase", std::string(name_of(path.phase))});
  if (path.reason != model::Reason::kNone) labels.push_back({"reason", std::string(name_of(path.reason))});
  if (stack.device == model::kHost) return labels;
  const std::string name = analysis::device_name(process, stack.device);
  labels.push_back({"device", std::to_string(stack.device)});
  labels.push_back({"gpu device name", name.empty() ? fmt::format("device {}", stack.device) : name});
  return labels;
}

std::vector<Label> ddtrace_labels_of(const model::Thread& thread, const Stack& stack, bool is_device_work) {
  const int64_t id = thread.id == model::kNoThread ? 0 : static_cast<int64_t>(thread.id);
  const int64_t device = stack.device == model::kHost ? -1 : int64_t{stack.device};
  return {{"thread id", id},
          {"thread native id", id},
          {"thread name", is_device_work ? fmt::format("PYTORCH-CUDA-{}", device)
                                         : fmt::format("PYTORCH-CPU-THREAD-{}", id)},
          {"gpu device name", fmt::format("cuda {}", device)},
          {"end_timestamp_ns", stack.last_end_ns}};
}

}  // namespace

model::Report write_pprof(const model::Profile& profile, const Selection& selection, WholeFile& file) {
  constexpr std::array kTypes = std::to_array<ValueType>({{"cpu-time", "nanoseconds"},
                                                          {"gpu-time", "nanoseconds"},
                                                          {"calls", "count"},
                                                          {"flops", "count"},
                                                          {"alloc-space", "bytes"}});
  const model::Paths& paths = profile.paths();
  PprofWriter writer(file, kTypes);
  std::vector<uint64_t> location_of(paths.size());
  bool has_device_time = false;
  const model::Report report =
      each_stack(profile, selection, [&](const model::Thread& thread, const Stack& stack) {
        std::vector<uint64_t> locations;
        for (model::PathId id = stack.path; id != model::kRoot; id = paths[id].parent) {
          if (location_of[id] == 0) location_of[id] = location_with_line(paths[id], paths.strings(), writer);
          locations.push_back(location_of[id]);
        }
        if (locations.empty()) locations.push_back(writer.location("(outside any operator)", "", 0));
        writer.add_sample(locations,
                          std::array{stack.host_ns, stack.device_ns, stack.calls, whole_flops(stack),
                                     stack.allocated_bytes},
                          labels_of(thread, stack, paths[stack.path]));
        has_device_time = has_device_time || stack.device_ns > 0;
      });
  writer.finish(report, has_device_time ? "gpu-time" : "cpu-time");
  return report;
}

// Its stacks are those of torch.profiler's events, which have no layers. It charges a kernel's time to the
// operator as well, which doubles the total; here only the kernel has it.
model::Report write_ddtrace_pprof(const model::Profile& profile, const Selection& selection,
                                  WholeFile& file) {
  constexpr std::array kTypes = std::to_array<ValueType>({{"cpu-time", "nanoseconds"},
                                                          {"cpu-samples", "count"},
                                                          {"gpu-time", "nanoseconds"},
                                                          {"gpu-samples", "count"},
                                                          {"gpu-space", "bytes"},
                                                          {"gpu-alloc-samples", "count"},
                                                          {"gpu-flops", "count"},
                                                          {"gpu-flops-samples", "count"}});
  const model::Paths& paths = profile.paths();
  PprofWriter writer(file, kTypes);
  const model::Report report =
      each_stack(profile, selection, [&](const model::Thread& thread, const Stack& stack) {
        const model::Kind kind = paths[stack.path].kind;
        const bool is_host_memory = stack.allocations > 0 && stack.device == model::kHost;
        if (is_host_memory || (kind == model::Kind::kModule && stack.allocations == 0)) return;
        std::vector<uint64_t> locations;
        for (model::PathId id = stack.path; id != model::kRoot;
             id = is_device(kind) ? model::kRoot : paths[id].parent) {
          if (paths[id].kind != model::Kind::kModule)
            locations.push_back(writer.location(paths.strings()[paths[id].name], "<native>", 0));
        }
        locations.push_back(writer.location(
            is_device(kind) ? "PYTORCH_DeviceType.CUDA" : "PYTORCH_DeviceType.CPU", "<torch>", 0));
        const int64_t host_calls = is_device(kind) ? 0 : stack.calls;
        writer.add_sample(locations,
                          std::array{stack.host_ns, host_calls, stack.device_ns, stack.calls - host_calls,
                                     stack.allocated_bytes, stack.allocations, whole_flops(stack),
                                     stack.flops > 0 ? stack.calls : 0},
                          ddtrace_labels_of(thread, stack, is_device(kind)));
      });
  writer.finish(report, "cpu-time");
  return report;
}

}  // namespace opscope::exports
