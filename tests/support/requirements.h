#pragma once

// Tests of what only some servers have.

#include <gtest/gtest.h>

#include <filesystem>

#include "base/session.h"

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

}  // namespace cleave::test
