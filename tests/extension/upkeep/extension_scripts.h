#pragma once

// Scripts for other versions of the extension, in the sandbox that all servers share.

#include <filesystem>
#include <string>

#include "core/base/session.h"

namespace cleave::test {

// Installs cleave--VERSIONS.sql, where that is "0.0" or "0.0--0.1".
void install_script(Session& server, const std::string& versions, const std::string& text);

// The checkout's script for CREATE EXTENSION, less its check of the library's version.
std::string unchecked_create_script();

// What the build makes of a folder like src/extension/updates.
std::string update_script(const std::filesystem::path& updates, const std::string& release);

// A release that never was, with two steps from there to the checkout. It lacks a table that
// decoders read, a column and a function, and it has a table and a function body of its own.
struct MadeUpRelease {
  static constexpr const char* kVersion = "0.0.9";
  // Turns the checkout's schema into that release's.
  static std::string regress();
  // Lets ALTER EXTENSION go there, and come back by a generated script.
  static void install(Session& server);
};

}  // namespace cleave::test
