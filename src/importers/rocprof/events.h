// What the readers of CSV files and of databases hand to a trace.
#pragma once

#include <string_view>

#include "importers/rocprof/dispatches.h"

namespace opscope::importers::rocprof {

struct HostCall {
  std::string_view category;  // such as HIP_RUNTIME_API or MARKER_CORE_RANGE_API
  std::string_view text;
  int64_t start_ns;
  int64_t end_ns;
  Origin origin;
};

class EventSink {
 public:
  virtual ~EventSink() = default;
  virtual void add_call(const HostCall& call) = 0;
  virtual void add_kernel(const Dispatch& kernel) = 0;
  // The `kernel` of a copy is its direction.
  virtual void add_copy(const Dispatch& copy, uint64_t bytes) = 0;
  virtual void name_device(uint32_t device, std::string_view name) = 0;
};

// Any of rocprofv3's CSV files.
void read_csv_events(const File& file, const Reading& reading, EventSink& sink);

// A copy counts as the work of the GPU at one of its ends.
inline uint32_t device_of_copy(std::string_view direction, uint32_t source, uint32_t destination) {
  return direction.ends_with("TO_HOST") ? source : destination;
}

}  // namespace opscope::importers::rocprof
