#include "core/job/state.h"

#include <gtest/gtest.h>

#include "support/results.h"

namespace cleave::test {
namespace {

using job::State;

TEST(JobState, HasTheNameThatUsersSee) {
  for (const auto& [state, name] :
       std::vector<std::pair<State, std::string>>{{State::queued, "queued"},
                                                  {State::copying, "copying"},
                                                  {State::indexing, "indexing"},
                                                  {State::catching_up, "catching_up"},
                                                  {State::ready, "ready"},
                                                  {State::cutting_over, "cutting_over"},
                                                  {State::cleaning_up, "cleaning_up"},
                                                  {State::done, "done"},
                                                  {State::failed, "failed"},
                                                  {State::cancelled, "cancelled"}}) {
    EXPECT_EQ(job::name_of(state), name);
    EXPECT_EQ(job::state_named(name), state);
  }
}

TEST(JobState, AnUnknownNameIsRefused) {
  EXPECT_EQ(error_of([] { job::state_named("Done"); }).state(), sqlstate::kInternal);
}

TEST(JobState, AJobEndsOnlyAfterItsCleanUp) {
  EXPECT_FALSE(job::has_ended(State::cleaning_up));
  for (const State state : {State::done, State::failed, State::cancelled}) {
    EXPECT_TRUE(job::has_ended(state));
  }
}

}  // namespace
}  // namespace cleave::test
