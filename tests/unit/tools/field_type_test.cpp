#include "tools/format/encode/field_type.h"

#include <gtest/gtest.h>

#include "tools/format/json.h"

namespace cleave::format {
namespace {

std::string encoded(std::string_view type, std::string_view text, std::int32_t modifier = -1) {
  FieldType field =
      type == "money" ? money_type(modifier) : field_type(type.substr(0, type.find('[')), modifier);
  field.array = type.ends_with("[]");
  std::string out;
  append_value(out, field, change::Value{change::Value::Kind::text, text});
  return out;
}

TEST(FieldType, CountsTimesInTheUnitOfTheirPrecision) {
  EXPECT_EQ(encoded("timestamp", "2018-06-20 15:13:16.945104"), "1529507596945104");
  EXPECT_EQ(encoded("timestamp", "2018-06-20 15:13:16.945", 3), "1529507596945");
  EXPECT_EQ(encoded("timestamp", "1969-12-31 23:59:59.5"), "-500000");
  EXPECT_EQ(encoded("timestamp", "infinity"), "9223372036854775807");
  EXPECT_EQ(encoded("timestamp", "-infinity", 3), "-9223372036832400000");
  EXPECT_EQ(encoded("time", "24:00:00"), "86400000000");
  EXPECT_EQ(encoded("time", "00:00:01.5", 1), "1500");
  EXPECT_EQ(encoded("date", "2000-03-01"), "11017");
  EXPECT_EQ(encoded("date", "0001-12-31 BC"), "-719163");
}

TEST(FieldType, WritesZonedTimesAndIntervalsInIso8601) {
  EXPECT_EQ(encoded("timestamptz", "2018-06-20 13:13:16.9+00"), R"("2018-06-20T13:13:16.900000Z")");
  EXPECT_EQ(encoded("timestamptz", "0002-01-01 00:00:00+00 BC", 0), R"("-0001-01-01T00:00:00Z")");
  EXPECT_EQ(encoded("timetz", "15:13:16+02"), R"("15:13:16+02:00")");
  EXPECT_EQ(encoded("interval", "P1Y2M3DT4H5M6.78S"), R"("P1Y2M3DT4H5M6.78S")");
  EXPECT_EQ(encoded("interval", "PT-5M"), R"("P0Y0M0DT0H-5M0S")");
}

TEST(FieldType, KeepsNumbersExactAndValidJson) {
  EXPECT_EQ(encoded("numeric", "12345678901234567890.10"), R"("12345678901234567890.10")");
  EXPECT_EQ(encoded("numeric", "NaN"), R"("NAN")");
  EXPECT_EQ(encoded("float8", "-Infinity"), R"("-Infinity")");
  EXPECT_EQ(encoded("money", "-$1,234.50", 2), R"("-1234.50")");
  EXPECT_EQ(encoded("money", "$19.99", 0), R"("1999")");
  EXPECT_EQ(encoded("money", "$0.05", 3), R"("0.005")");
}

TEST(FieldType, WritesBytesInBase64AndBitsLowestByteFirst) {
  EXPECT_EQ(encoded("bytea", R"(\x)"), R"("")");
  EXPECT_EQ(encoded("bytea", R"(\xfbff00fe)"), R"("+/8A/g==")");
  EXPECT_EQ(encoded("bit", "1", 1), "true");
  EXPECT_EQ(encoded("bit", "1000000001", 10), R"("AQI=")");
}

TEST(FieldType, TakesArraysAndMapsApart) {
  EXPECT_EQ(encoded("int4[]", "{{1,NULL},{3,4}}"), "[[1,null],[3,4]]");
  EXPECT_EQ(encoded("text[]", R"({"NULL","a,\"}",""})"), R"(["NULL","a,\"}",""])");
  EXPECT_EQ(encoded("int4[]", "[0:1]={1,2}"), R"("[0:1]={1,2}")");
  EXPECT_EQ(encoded("hstore", R"("a"=>"1", "b"=>NULL)"), R"("{\"a\":\"1\",\"b\":null}")");
}

TEST(Json, EscapesQuotesAndControlCharactersOnly) {
  EXPECT_EQ(format::json_string("\"\\\n\r\t\x01\x1f/é"), R"("\"\\\n\r\t\u0001\u001f/é")");
}

}  // namespace
}  // namespace cleave::format
