#include <gtest/gtest.h>

#include "core/base/session.h"
#include "support/results.h"

namespace cleave::test {
namespace {

TEST(Row, ReadsEachTypeFromTheServersText) {
  const Row row({"t", "f", "-9223372036854775808", "1.5", "7", "1/A"});
  EXPECT_TRUE(row.get<bool>(0));
  EXPECT_FALSE(row.get<bool>(1));
  EXPECT_EQ(row.get<std::int64_t>(2), INT64_MIN);
  EXPECT_EQ(row.get<double>(3), 1.5);
  EXPECT_EQ(row.get<JobId>(4), JobId{7});
  EXPECT_EQ(row.get<Lsn>(5), Lsn{0x10000000A});
}

TEST(Row, TellsNullFromEmptyText) {
  const Row row({std::nullopt, ""});
  EXPECT_EQ(row.maybe<std::string>(0), std::nullopt);
  EXPECT_EQ(row.maybe<std::string>(1), "");
  EXPECT_EQ(error_of([&] { row.get<int>(0); }).message(), "result column 1 is NULL");
}

TEST(Row, RefusesANumberThatDoesNotFitOrHasATail) {
  for (const char* text : {"2147483648", "1.5", "1 ", ""}) {
    EXPECT_EQ(error_of([&] { Row({Row::Field{text}}).get<int>(0); }).state(), sqlstate::kInternal)
        << text;
  }
}

}  // namespace
}  // namespace cleave::test
