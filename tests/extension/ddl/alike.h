#pragma once

#include <gtest/gtest.h>

#include "support/results.h"

namespace cleave::test {

// The statement gives the same rows in both sessions or, if it ends with "-- fails", the same
// error.
inline void expect_alike(Session& plain, Session& distributed, const std::string& statement) {
  SCOPED_TRACE(statement);
  std::string last_error;
  const auto outcome = [&](Session& session) -> std::string {
    try {
      return text_of(session, Sql::verbatim(statement));
    } catch (const Error& error) {
      last_error = error.message() + " " + error.detail();
      return "error " + std::string{error.state().text()};
    }
  };
  const std::string expected = outcome(plain);
  EXPECT_EQ(expected.starts_with("error"), statement.ends_with("-- fails")) << last_error;
  EXPECT_EQ(outcome(distributed), expected) << last_error;
}

}  // namespace cleave::test
