#pragma once

#include <cstdint>

#include "format/folder.h"
#include "format/process_file.h"
#include "importers/recording/definitions.h"
#include "importers/recording/device_streams.h"
#include "importers/recording/launch_player.h"
#include "model/profile.h"
#include "model/span_stack.h"

namespace opscope::importers::recording {

// One process of a recording.
struct RecordedProcess {
  RecordedProcess(format::ProcessFile from, const RecordedProcess* parent, model::Paths& paths,
                  model::Report& report);
  RecordedProcess(const RecordedProcess&) = delete;
  RecordedProcess& operator=(const RecordedProcess&) = delete;

  // Feeds every thread to the batch's fold. Returns whether any span was still open at the end.
  bool read(model::SpanBatch& batch, const std::optional<format::TickWindow>& ticks, model::Report& report,
            const model::Advance& advance) const;

  format::ProcessFile file;
  Definitions definitions;
  DeviceStreams device_streams;
  mutable LaunchPaths launch_paths;  // only the constructor adds to it
  model::Process identity;
};

}  // namespace opscope::importers::recording
