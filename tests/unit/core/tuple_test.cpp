#include "core/change/tuple.h"

#include <gtest/gtest.h>

#include "support/results.h"

namespace cleave::test {
namespace {

using namespace std::string_literals;
using change::Tuple;
using change::Value;
using Kind = Value::Kind;

TEST(Tuple, KeepsEveryKindOfValueApart) {
  const std::vector<Value> values{
      {Kind::null, {}}, {Kind::unchanged, {}}, {Kind::text, ""}, {Kind::binary, {"\0\xff", 2}}};
  const std::string bytes = Tuple::encode(values);
  EXPECT_EQ(bytes, "\0\4nut\0\0\0\0b\0\0\0\2\0\xff"s);

  std::vector<Value> decoded{{Kind::text, "left over"}};
  Tuple{bytes}.decode(decoded);
  EXPECT_EQ(decoded, values);
}

TEST(Tuple, TellsAnUnchangedValueFromTheLetterThatMarksOne) {
  EXPECT_FALSE(Tuple{Tuple::encode({{Kind::text, "u"}, {}})}.has_unchanged());
  EXPECT_TRUE(Tuple{Tuple::encode({{Kind::unchanged, {}}, {}})}.has_unchanged());
}

TEST(Tuple, TakesOnlyItsOwnBytesOffAReader) {
  const std::string row = Tuple::encode({{Kind::text, "one"}});
  const std::string bytes = row + "rest";
  ByteReader reader(bytes);
  EXPECT_EQ(Tuple::read(reader).bytes(), row);
  EXPECT_EQ(reader.rest(), "rest");
}

TEST(Tuple, RefusesBytesOfAnotherStructure) {
  for (const std::string& bytes : {""s, "\0\1x"s, "\0\2n"s, "\0\1t\xff\xff\xff\xffz"s}) {
    ByteReader reader(bytes);
    EXPECT_EQ(error_of([&] { Tuple::read(reader); }).state(), sqlstate::kProtocolViolation);
  }
}

}  // namespace
}  // namespace cleave::test
