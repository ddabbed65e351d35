#pragma once

#include <cstdint>

#include "format/folder.h"
#include "format/process_file.h"
#include "importers/recording/definitions.h"
#include "model/profile.h"
#include "model/span_stack.h"

namespace opscope::importers::recording {

// Converts a process's ticks to nanoseconds since the Unix epoch.
class Clock {
 public:
  explicit Clock(const format::ProcessFile& file);

  // `ticks` must not be before the process's first anchor.
  int64_t ns_at(uint64_t ticks) const {
    const uint64_t elapsed = ticks - base_ticks_;
    const auto fraction =
        static_cast<uint64_t>((static_cast<__uint128_t>(elapsed) * fraction_per_tick_) >> 64);
    return static_cast<int64_t>(base_ns_ + (elapsed * ns_per_tick_) + fraction);
  }

 private:
  uint64_t base_ticks_;
  uint64_t base_ns_;
  uint64_t ns_per_tick_;
  uint64_t fraction_per_tick_;  // in units of 2^-64 ns
};

// One process of a recording.
struct RecordedProcess {
  RecordedProcess(format::ProcessFile from, const RecordedProcess* parent, model::Paths& paths,
                  model::Report& report)
      : file(std::move(from)),
        definitions(file, parent == nullptr ? nullptr : &parent->definitions, paths, report) {}

  // Feeds every thread to the batch's fold. Returns whether any span was still open at the end.
  bool read(model::SpanBatch& batch, const std::optional<format::TickWindow>& ticks, model::Report& report,
            const model::Advance& advance) const;

  format::ProcessFile file;
  Definitions definitions;
  model::Process identity;
};

}  // namespace opscope::importers::recording
