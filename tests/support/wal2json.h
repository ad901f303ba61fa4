#pragma once

#include <gtest/gtest.h>

#include <filesystem>

#include "base/session.h"

namespace cleave::test {

// Ends the test as skipped if the server lacks the plugin, as conda-forge's does.
inline void require_wal2json(Session& server) {
  const std::filesystem::path libraries =
      server.value<std::string>(sql("SELECT setting FROM pg_config WHERE name = 'PKGLIBDIR'"));
  if (std::filesystem::exists(libraries / "wal2json.so")) return;
  [] { GTEST_SKIP() << "wal2json is not installed"; }();
  // GoogleTest takes this for an outcome that has been reported.
  throw testing::AssertionException({testing::TestPartResult::kSkip, __FILE__, __LINE__, ""});
}

}  // namespace cleave::test
