#pragma once

// The temporary folder that scripts/in-sandbox makes for a run, and removes after it.

#include <filesystem>
#include <string>
#include <string_view>

namespace cleave::test {

// Throws when the program runs outside a sandbox.
std::filesystem::path sandbox();

// An empty folder in the sandbox, which servers can write to as well.
std::filesystem::path new_folder();

// Empty when the file does not exist.
std::string read_file(const std::filesystem::path& file);
void write_file(const std::filesystem::path& file, std::string_view text);

}  // namespace cleave::test
