#include "properties/properties.h"

#include <gtest/gtest.h>

#include <random>

#include "sync/config/target_url.h"

namespace cleave::sync {

using properties::parse_properties;
namespace {

std::string shown(std::string_view text) {
  std::string out;
  for (const Property& each : parse_properties(text, "f")) {
    out += fmt::format("{}[{}|{}]", each.location.line, each.key, each.value);
  }
  return out;
}

TEST(Properties, FollowJavasSyntax) {
  EXPECT_EQ(shown("\xEF\xBB\xBF a = 1 \r\n# no \\\nb:2\r! no\nc 3 # kept\nd"),
            "1[a|1]3[b|2]5[c|3 # kept]6[d|]");
  EXPECT_EQ(shown("a = x, \\\n   y\\\\\nb\\ \\=c == \\ \ne=\\"), "1[a|x, y\\]3[b =c|=  ]4[e|]");
  EXPECT_EQ(shown(R"(a=\u00e9\ud83d\ude00\t\q)"), "1[a|é😀\tq]");
  EXPECT_EQ(shown("a=caf\xE9"), "1[a|café]");
  EXPECT_THROW(shown(R"(a=\u12)"), Error);
  EXPECT_THROW(shown(R"(a=\ud83d)"), Error);
}

TEST(Properties, OfRandomTextAreRefusedOrSurviveBeingWrittenAgain) {
  constexpr std::string_view kPieces[] = {"\\", "\\u", "00e9", "d83d", "\n", "\r",   " ", "=",
                                          ":",  "#",   "a",    "\t",   "é",  "\xFF", "t", "!"};
  const auto escaped = [](const std::string& text) {
    std::string out;
    for (const char letter : text) {
      out += letter > 0 ? fmt::format("\\u{:04x}", int{letter}) : std::string(1, letter);
    }
    return out;
  };
  std::mt19937 random(1);
  int read = 0;
  for (int round = 0; round < 5000; ++round) {
    std::string text;
    while (random() % 16 != 0) text += kPieces[random() % std::size(kPieces)];
    std::vector<Property> properties;
    try {
      properties = parse_properties(text, "f");
    } catch (const Error& error) {
      ASSERT_TRUE(error.message().starts_with("f:")) << text;
    }
    for (const auto& [key, value, location] : properties) {
      ASSERT_EQ(shown(escaped(key) + "=" + escaped(value)), fmt::format("1[{}|{}]", key, value));
      ++read;
    }
  }
  EXPECT_GT(read, 1000);
}

TEST(TargetUrl, TranslatesJdbcParameters) {
  const auto parsed = [](const std::string& url) { return parse_target_url({"", url, {}}); };
  EXPECT_EQ(parsed("jdbc:postgresql://h:1/d?ssl=true&password=a+b%26=&ApplicationName=x"),
            (pq::Address{{"host", "h"},
                         {"port", "1"},
                         {"dbname", "d"},
                         {"sslmode", "verify-full"},
                         {"password", "a b&="},
                         {"application_name", "x"}}));
  EXPECT_EQ(parsed("jdbc:postgresql:d"), (pq::Address{{"dbname", "d"}}));
  EXPECT_THROW(parsed("h:1/d"), Error);
}

}  // namespace
}  // namespace cleave::sync
