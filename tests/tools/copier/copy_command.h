#pragma once

// Running cleave copy, and looking at what it has done.

#include <gtest/gtest.h>

#include "support/process.h"
#include "support/results.h"
#include "support/wait.h"

namespace cleave::test {

inline Command copy_command(const std::string& from, const std::string& to,
                            const Command& options) {
  Command command{"cleave", "copy", "--from", from, "--to", to};
  command.insert(command.end(), options.begin(), options.end());
  return command;
}

inline testing::AssertionResult succeeds(Program&& program) {
  const Outcome outcome = program.finish();
  if (outcome.status == 0) return testing::AssertionSuccess();
  return testing::AssertionFailure() << outcome.status << ": " << outcome.errors;
}

inline std::string contents_of(Session& session, const std::string& table) {
  return text_of(session,
                 sql("SELECT count(*), md5(string_agg(t::text, ',' ORDER BY t::text)) FROM {} t",
                     Identifier{table}));
}

inline void wait_for_state(Program& program, Session& target, const char* state) {
  wait_until(state, [&] {
    if (!program.running()) throw std::runtime_error(program.finish().errors);
    return target.value<bool>(sql("SELECT to_regclass('cleave_copy.task') IS NOT NULL")) &&
           target.value<bool>(sql("SELECT state = {} FROM cleave_copy.task", Text{state}));
  });
}

}  // namespace cleave::test
