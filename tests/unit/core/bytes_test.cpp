#include "core/base/bytes.h"

#include <gtest/gtest.h>

#include "support/results.h"

namespace cleave::test {
namespace {

using namespace std::string_view_literals;

TEST(Bytes, NumbersAreBigEndian) {
  std::string bytes;
  append_number<std::uint16_t>(bytes, 0x01FE);
  append_number<std::uint64_t>(bytes, 0xFF00000000000080);
  EXPECT_EQ(bytes, "\x01\xFE\xFF\0\0\0\0\0\0\x80"sv);

  ByteReader reader(bytes);
  EXPECT_EQ(reader.number<std::uint16_t>(), 0x01FEU);
  EXPECT_EQ(reader.number<std::uint64_t>(), 0xFF00000000000080U);
  EXPECT_TRUE(reader.done());
}

TEST(Bytes, TextEndsAtAZeroByte) {
  ByteReader reader("Rname\0\0rest"sv);
  EXPECT_EQ(reader.tag(), 'R');
  EXPECT_EQ(reader.text(), "name");
  EXPECT_EQ(reader.text(), "");
  EXPECT_EQ(reader.rest(), "rest");
}

TEST(Bytes, ReadingPastTheEndThrows) {
  ByteReader reader("abc");
  EXPECT_EQ(error_of([&] { reader.number<std::uint32_t>(); }).state(),
            sqlstate::kProtocolViolation);
  EXPECT_EQ(error_of([&] { reader.text(); }).state(), sqlstate::kProtocolViolation);
  EXPECT_EQ(reader.rest(), "abc");
}

}  // namespace
}  // namespace cleave::test
