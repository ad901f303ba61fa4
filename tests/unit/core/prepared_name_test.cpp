#include "core/base/prepared_name.h"

#include <gtest/gtest.h>

namespace cleave::test {
namespace {

TEST(PreparedName, KeepsItsStoredFormAndAllBitsOfTheTransaction) {
  const PreparedName name(0x1'0000'0007, NodeId{12}, 0xAB);
  EXPECT_EQ(name.text(), "cleave_4294967303_12_00000000000000ab");
  const PreparedName parsed = PreparedName::parse(name.text()).value();
  EXPECT_EQ(parsed.transaction(), 0x1'0000'0007U);
  EXPECT_EQ(parsed.text(), name.text());
}

TEST(PreparedName, TakesNoOtherNameForItsOwn) {
  for (const char* gid :
       {"", "cleave_", "cleave:1_1_00", "cleave_1", "cleave_1_1", "cleave_1_1_", "cleave__1_00",
        "cleave_-1_1_00", "cleave_1_x_00", "cleave_1_1_0G", "cleave_1_1_00_", "my_cleave_1_1_00",
        "cleave_18446744073709551616_1_00"}) {
    EXPECT_FALSE(PreparedName::parse(gid).has_value()) << gid;
  }
}

}  // namespace
}  // namespace cleave::test
