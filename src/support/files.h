#pragma once

#include <filesystem>
#include <string_view>

namespace opscope {

// Writes the file whole or not at all. Throws Error if it cannot.
void write_whole(const std::filesystem::path& file, std::string_view content);

// Where opscope keeps what it can make again. It may not exist yet.
std::filesystem::path cache_folder();

}  // namespace opscope
