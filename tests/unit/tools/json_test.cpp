#include "tools/format/decode/json.h"

#include <gtest/gtest.h>

#include "core/base/error.h"

namespace cleave::format::decode {
namespace {

std::string written_again(std::string_view text) {
  std::string out;
  append_json(out, JsonParser().parse(text));
  return out;
}

// A text without any escape is read in place.
TEST(Json, ReadsAlikeWithAndWithoutAnEscapeElsewhere) {
  const std::string spaced = "{ \"\" : \"\" ,\n\"a: \"\t:\r\n\" é, \" , \"b\":[ \"x\" ,\"\"\n] }";
  const std::string tight = R"({"":"","a: ":" é, ","b":["x",""]})";
  EXPECT_EQ(written_again(spaced), tight);
  EXPECT_EQ(written_again("[" + spaced + R"(,"\""])"), "[" + tight + R"(,"\""])");
  EXPECT_EQ(written_again(" \"a\" "), "\"a\"");
}

TEST(Json, RefusesWhatIsMalformedAroundAString) {
  for (const char* text :
       {R"({"a":"b":1})", R"({"a":})", R"({"a")", R"({"a":"b"c})", R"({"a" "b"})", R"(["a""b"])",
        R"("a":1)", R"({"a":"b)", "{\"a\":\"\t\"}", "{\"\xff\":1}"}) {
    EXPECT_THROW(written_again(text), Error) << text;
  }
}

}  // namespace
}  // namespace cleave::format::decode
