#include "core/base/back_off.h"

#include <gtest/gtest.h>

namespace cleave {
namespace {

TEST(BackOff, GrowsFromTheFirstPauseToTheLongest) {
  constexpr BackOff kBackOff{Milliseconds{40}, Milliseconds{100}, 1.5};
  EXPECT_EQ(kBackOff.pause_after(0), Milliseconds{40});
  EXPECT_EQ(kBackOff.pause_after(1), Milliseconds{40});
  EXPECT_EQ(kBackOff.pause_after(3), Milliseconds{90});
  EXPECT_EQ(kBackOff.pause_after(4), Milliseconds{100});
  EXPECT_EQ(kBackOff.pause_after(1'000'000), Milliseconds{100});
}

}  // namespace
}  // namespace cleave
