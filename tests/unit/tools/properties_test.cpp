#include "tools/properties/properties.h"

#include <gtest/gtest.h>

#include <random>

#include "support/sandbox.h"
#include "tools/sync/config/target_url.h"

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

TEST(Properties, AreReadAsByCommonsConfiguration) {
  EXPECT_EQ(shown("\xEF\xBB\xBF a = 1 \r\n# no \\\nb:2\r! no\nc 3 # kept\nd"),
            "1[a|1]3[b|2]5[c|3 # kept]6[d|]");
  EXPECT_EQ(shown("a = x, \\ \n# no\n\n   y\\\\\nb\\ \\=c == \\:\n\uFEFFe="),
            "1[a|x, y\\]5[b =c|= :]6[e|]");
  EXPECT_EQ(shown(R"(a=\u00e9\ud83d\ude00\t\q)"), "1[a|é😀\t\\q]");
  EXPECT_EQ(shown("a=caf\xE9"), "1[a|café]");
  EXPECT_THROW(shown(R"(a=\u12)"), Error);
  EXPECT_THROW(shown("a=b\\"), Error);
  EXPECT_THROW(shown(R"(a=\ud83d)"), Error);
}

TEST(Properties, IncludeFilesAndExpandVariables) {
  const std::filesystem::path folder =
      std::filesystem::temp_directory_path() / fmt::format("cleave-properties-{}", getpid());
  std::filesystem::create_directory(folder);
  const auto last_value = [&](const std::string& text) {
    test::write_file(folder / "main", text);
    return properties::read_properties(folder / "main").back().value;
  };
  test::write_file(folder / "other", "host = db\nurl = ${host}:${port}");
  EXPECT_EQ(last_value("name = other\ninclude = ${name}\nport = 1\na = ${url}/x"), "db:1/x");
  EXPECT_EQ(last_value("a = ${env:PATH}"), std::getenv("PATH"));
  EXPECT_EQ(last_value("b = 1\na = $${b} ${c} ${c:-d} $b ${"), "${b} ${c} d $b ${");
  EXPECT_EQ(last_value("a = 1\nincludeOptional = absent"), "1");
  for (const char* text : {"a = ${b}\nb = ${a}", "a = ${env:CLEAVE_ABSENT}", "a = ${sys:user.name}",
                           "include = main", "include = absent"}) {
    EXPECT_THROW(last_value(text), Error) << text;
  }
  std::filesystem::remove_all(folder);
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
    for (const auto& [key, value, location, has_separator, is_variable] : properties) {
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
