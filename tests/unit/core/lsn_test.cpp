#include "core/base/lsn.h"

#include <gtest/gtest.h>

#include "support/results.h"

namespace cleave::test {
namespace {

TEST(Lsn, ReadsAndWritesTheServersForm) {
  EXPECT_EQ(Lsn::parse("16/B374D848").value(), 0x16B374D848U);
  for (const char* text : {"0/0", "1/0", "16/B374D848", "FFFFFFFF/FFFFFFFF"}) {
    EXPECT_EQ(Lsn::parse(text).text(), text);
  }
}

TEST(Lsn, RefusesAnyOtherText) {
  for (const char* text : {"", "/", "1", "1/", "/1", "1/2/3", "G/0", "-1/0", "0/100000000"}) {
    EXPECT_EQ(error_of([&] { Lsn::parse(text); }).state(), sqlstate::kInvalidParameter) << text;
  }
}

TEST(Lsn, IsNeverBehindAnEarlierPosition) {
  EXPECT_EQ(Lsn{10}.bytes_behind(Lsn{25}), 15U);
  EXPECT_EQ(Lsn{25}.bytes_behind(Lsn{10}), 0U);
}

}  // namespace
}  // namespace cleave::test
