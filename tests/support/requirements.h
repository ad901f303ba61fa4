#pragma once

// Tests of what only some servers have.

#include <gtest/gtest.h>

#include <filesystem>

#include "core/base/session.h"

namespace cleave::test {

// Unlike GTEST_SKIP(), this also ends the test from a constructor or a helper.
[[noreturn]] inline void skip_test(const std::string& reason) {
  [&] { GTEST_SKIP() << reason; }();
  // GoogleTest takes this for an outcome that has been reported.
  throw testing::AssertionException({testing::TestPartResult::kSkip, __FILE__, __LINE__, ""});
}

inline int major_version_of(Session& server) {
  return server.value<int>(sql("SHOW server_version_num")) / 10000;
}

inline void require_version(Session& server, int major) {
  if (major_version_of(server) < major) skip_test(fmt::format("needs PostgreSQL {}", major));
}

// conda-forge's servers lack the plugin.
inline void require_wal2json(Session& server) {
  const std::filesystem::path libraries =
      server.value<std::string>(sql("SELECT setting FROM pg_config WHERE name = 'PKGLIBDIR'"));
  if (!std::filesystem::exists(libraries / "wal2json.so")) skip_test("wal2json is not installed");
}

inline void require_extension(Session& server, const std::string& name) {
  if (!server.value<bool>(
          sql("SELECT count(*) > 0 FROM pg_available_extensions WHERE name = {}", Text{name}))) {
    skip_test(name + " is not installed");
  }
}

// conda-forge's PostgreSQL 16 has neither lz4, for which pglz then stands in, nor ICU.
inline Sql fit_to_build(Session& server, const Sql& statements) {
  std::string text = statements.text();
  if (text.find("provider = icu") != std::string::npos &&
      !server.value<bool>(sql("SELECT count(*) > 0 FROM pg_collation WHERE collprovider = 'i'"
                              " AND collname <> 'unicode'"))) {
    skip_test("the server has no ICU");
  }
  if (!server.value<bool>(sql("SELECT 'lz4' = ANY (enumvals) FROM pg_settings"
                              " WHERE name = 'default_toast_compression'"))) {
    constexpr std::string_view kWanted = "COMPRESSION lz4";
    for (std::size_t at = 0; (at = text.find(kWanted)) != std::string::npos;) {
      text.replace(at, kWanted.size(), "COMPRESSION pglz");
    }
  }
  return Sql::verbatim(text);
}

}  // namespace cleave::test
