#pragma once

#include <filesystem>
#include <span>
#include <string_view>

namespace opscope {

// Writes the file whole or not at all. Throws Error if it cannot, or if it is one of `inputs`.
void write_whole(const std::filesystem::path& file, std::string_view content,
                 std::span<const std::filesystem::path> inputs = {});

// Where opscope keeps what it can make again. It may not exist yet.
std::filesystem::path cache_folder();

}  // namespace opscope
