#include "tools/sync/allowance.h"

#include <gtest/gtest.h>

namespace cleave::sync {
namespace {

TEST(Allowance, IsWhatTheOthersLeaveAndAtLeastAnEvenShare) {
  Budget budget{100, 4};
  Allowance own(budget);
  own.declare(90);
  EXPECT_EQ(own.limit(), 100);
  {
    Allowance other(budget);
    EXPECT_EQ(other.limit(), 25);
    other.declare(500);
    EXPECT_EQ(own.limit(), 25);
    other.declare(30);
    EXPECT_EQ(own.limit(), 70);
  }
  EXPECT_EQ(own.limit(), 100);
}

}  // namespace
}  // namespace cleave::sync
