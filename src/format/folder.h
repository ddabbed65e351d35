// The names of the files in a recording's folder.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string_view>
#include <vector>

namespace opscope::format {

inline constexpr std::string_view kProcessFileSuffix = ".events";
// Marks the folder as a recording even before any process has written to it.
inline constexpr std::string_view kMarkerFile = "opscope-recording";
// Made by the first process that has to stop recording, so that only that one warns.
inline constexpr std::string_view kStoppedFile = "stopped-early";

// Where present, only the events that began between its two clock readings belong to the recording.
inline constexpr std::string_view kWindowFile = "window";

struct TickWindow {
  uint64_t from;
  uint64_t to;
};

// Throws Error if the file is there and damaged.
std::optional<TickWindow> read_window(const std::filesystem::path& folder);

// Limits the recording in `folder` to a window of the one in `source`, which may be the same folder.
void write_window(const std::filesystem::path& folder, const std::filesystem::path& source,
                  TickWindow window);

// The process files in `folder`, by name.
std::vector<std::filesystem::path> process_files(const std::filesystem::path& folder);

bool is_recording_folder(const std::filesystem::path& folder);

enum class IfExists : uint8_t { kRefuse, kReplace, kJoin };

// Makes `folder` ready to record into. Throws Error if it holds something that must not be touched, and
// std::filesystem::filesystem_error if it cannot be written.
void prepare_folder(const std::filesystem::path& folder, IfExists if_exists);

}  // namespace opscope::format
