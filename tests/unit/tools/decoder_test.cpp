#include "tools/format/decode/decoder.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <random>
#include <set>

#include "tools/format/decode/value_type.h"
#include "tools/format/json.h"

namespace cleave::format {
namespace {

using testing::HasSubstr;

struct Column {
  std::string name;
  std::string type;
  int modifier = -1;
};

constexpr int numeric(int precision, int scale) { return (precision << 16) + scale + 4; }

// The first column is the key.
Shape shape_of(const std::vector<Column>& columns) {
  Shape shape{RelationId{1}, {"public", "t"}, false, {}};
  for (const Column& column : columns) {
    auto type = std::make_shared<ValueType>(
        scalar_type(column.type.substr(0, column.type.find('[')), column.modifier));
    if (column.type.ends_with("[]")) type = std::make_shared<ValueType>(array_of(type));
    shape.columns.push_back({column.name, Sql::verbatim(column.type), shape.columns.empty(), type});
  }
  return shape;
}

std::string text_of(const change::Tuple& tuple) {
  std::vector<change::Value> values;
  tuple.decode(values);
  std::string text;
  for (const change::Value& value : values) {
    text += '|';
    text += value.kind == change::Value::Kind::text     ? value.bytes
            : value.kind == change::Value::Kind::null   ? "NULL"
            : value.kind == change::Value::Kind::binary ? "LOOKUP"
                                                        : "SAME";
  }
  return text.substr(1);
}

// The old key after "-" and the row after "+", or the error after "!".
std::string outcome(Decoder& decoder, std::string_view value, std::string_view key = "") {
  try {
    const Event event = decoder.decode(key, value).event;
    return (event.old_key ? "-" + text_of(*event.old_key) : "") +
           (event.row ? "+" + text_of(*event.row) : "");
  } catch (const Error& error) {
    EXPECT_EQ(error.state().text(), kUnreadable.text());
    return "!" + error.message() + " " + error.hint();
  }
}

std::string outcome(const std::vector<Column>& columns, std::string_view value,
                    std::string_view key = "", const DecoderOptions& options = {}) {
  const Shape shape = shape_of(columns);
  const Format format = value.starts_with(R"({"database")") ? Format::maxwell : Format::debezium;
  return outcome(*make_decoder(format, {{"shop.t", &shape}}, options), value, key);
}

struct Example {
  std::string type;
  std::string json;
  // After "!", a part of the error.
  std::string expected;
  std::string schema = {};
  int modifier = -1;

  std::vector<Column> columns() const { return {{"id", "int4"}, {"v", type, modifier}}; }

  std::string message() const {
    std::string payload = R"({"op":"u","after":{"id":1,"v":)" + json + "}}";
    if (schema.empty()) return payload;
    return R"({"schema":{"type":"struct","fields":[{"type":"struct","field":"after","fields":[)"
           R"({"field":"v",)" +
           schema + R"(}]}]},"payload":)" + payload + "}";
  }
};

std::string named(const std::string& name) { return R"("name":"io.debezium.)" + name + '"'; }
std::string decimal(int scale) {
  return named("Decimal") + fmt::format(R"(,"parameters":{{"scale":"{}"}})", scale);
}

std::string placeholder_codes() {
  std::string codes;
  for (const char code : DecoderOptions{}.unavailable_value) codes += fmt::format(",{}", int{code});
  return codes.substr(1);
}

const std::vector<Example>& examples() {
  static const std::vector<Example> kExamples{
      {"numeric", R"("/38=")", "-1.29", decimal(2)},
      {"numeric", R"("AA==")", "0.000", decimal(3)},
      {"numeric", R"("DA==")", "1200", decimal(-2)},
      {"numeric", R"("gAAAAAAAAAA=")", "-9223372036854775808", decimal(0)},
      {"numeric", R"({"scale":5,"value":"Rg=="})", "0.00070"},
      {"numeric", R"("AIA=")", "1.28", "", numeric(9, 2)},
      {"numeric", R"("AIA=")", "!scale"},
      {"numeric", R"("1234")", "!decimal.handling.mode", "", numeric(12, 0)},
      {"numeric", R"("1234")", "1234", "", numeric(4, 0)},
      {"numeric", R"("NAN")", "NaN"},
      {"numeric", "123456789012345678901234567890.10", "123456789012345678901234567890.10"},
      {"int4", "1.20E2", "120"},
      {"int4", "1.5", "!whole number"},
      {"int2", "32768", "!range"},
      {"bool", "2", "!does not suit"},
      {"bit", R"("BQI=")", "1000000101", "", 10},
      {"bit", R"("BQI=")", "!10 bits", "", 9},
      {"bytea", R"("-_8=")", R"(\xfbff)", R"("type":"string")"},
      {"bytea", R"("00ff5c")", R"(\x00ff5c)", R"("type":"string")"},
      {"bytea", R"("deadbeef")", "!binary.handling.mode", R"("type":"string")"},
      {"date", "-719163", "0001-12-31 BC"},
      {"date", "2147483647", "infinity"},
      {"date", "-2147472692", "infinity"},
      {"date", "-2147472691", "-infinity"},
      {"date", R"("2024-02-29Z")", "2024-02-29"},
      {"date", R"("0000-00-00")", "NULL"},
      {"date", R"("2024-00-00")", "!not a date"},
      {"timestamp", "-1", "1969-12-31 23:59:59.999", named("Timestamp")},
      {"timestamp", "1000", "1970-01-01 00:00:00.000001", named("NanoTimestamp")},
      {"timestamp", "9223372036854775807", "infinity", named("NanoTimestamp")},
      {"timestamp", "-9223372036832400000", "-infinity"},
      {"timestamp", "1529507596945104", "2018-06-20 15:13:16.945104"},
      {"timestamp", "1529507596945", "2018-06-20 15:13:16.945", "", 3},
      {"timestamp", "1529507596945", "!microseconds"},
      {"timestamp", "1529507596945104", "!milliseconds", "", 0},
      {"timestamp", R"("2024-01-01T01:00:00.5+02:00")", "2023-12-31 23:00:00.5"},
      {"timestamptz", R"("-0043-03-15T12:00:00Z")", "0044-03-15 12:00:00Z BC"},
      {"time", "86400000000", "24:00:00"},
      {"time", "-1", "!time of day", named("MicroTime")},
      {"interval", "-3020399000000", "-838:59:59", named("MicroTime")},
      {"hstore", R"("{\"a\":\"b\\\"\",\"c\":null}")", R"("a"=>"b\"","c"=>NULL)"},
      {"hstore", R"({"a":"b"})", R"("a"=>"b")", R"("type":"map")"},
      {"text[]", R"("a,b c")", R"({"a","b c"})", named("EnumSet")},
      {"text[]", R"([["NULL",null],["\\",""]])", R"({{"NULL",NULL},{"\\",""}})"},
      {"point", R"({"wkb":"AQEAAAAAAAAAAADwPwAAAAAAAABA","srid":null})", "(1,2)"},
      {"geometry", R"({"wkb":"AQE=","srid":4326})", "SRID=4326;0101"},
      {"timestamp", "9223372036854775807", "infinity", named("MicroTimestamp")},
      {"timestamp", "-9223372036854775808", "-infinity"},
      {"date", "2146033979", "infinity"},
      {"line", R"({"a":1.0,"b":2.0,"c":3.0})", "{1.0,2.0,3.0}"},
      {"circle", R"({"center":{"x":1,"y":2},"radius":3})", "<(1,2),3>"},
      {"lseg",
       R"({"wkb":"AQIAAAACAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAPA/AAAAAAAA8D8=",)"
       R"("extensions":{"type":"lseg"}})",
       "[(0,0),(1,1)]"},
      {"sparsevec", R"({"dimensions":5,"vector":[[1,1.5],[3,2]]})", "{1:1.5,3:2}/5"},
      {"jsonb", R"("__debezium_unavailable_value")", "SAME"},
      {"bytea", R"("X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ==")", "SAME"},
      {"text[]", R"(["__debezium_unavailable_value"])", "SAME"},
      {"uuid[]", R"(["b68a35a7-17ad-35b3-af2a-ae46edb4545a"])", "SAME"},
      {"int8[]", fmt::format("[{}]", placeholder_codes()), "SAME"},
      {"text", R"("a\u0000")", "a"},
      {"jsonb", R"("\"\\u0000\"")", R"("")"},
      {"text[]", R"(["a\u0000b"])", R"({"ab"})"},
      {"money", "1.5E3", "1500"},
      {"time", "29700000", "!milliseconds or microseconds"},
      {"time", "29700000", "00:00:29.7", "", 6},
      {"bytea", R"("A=AA")", "!not base64"},
      {"bytea", R"("AAAA    ")", "!not base64"},
      {"jsonb", R"("\"\\\\u0000\"")", R"("\\u0000")"},
      {"text", "\"\xC3\x28\"", "!UTF-8"},
      {"text", R"("\ud800")", "!valid JSON"},
      {"text", "{}", "!schema", named("Date")},
      {"text", "01", "!valid JSON"},
      {"text", "1}}],[{{", "!valid JSON"},
      {"jsonb", std::string(200, '[') + std::string(200, ']'), "!limit of 128"},
  };
  return kExamples;
}

TEST(Decoder, ReadsEachEncodingOrSaysWhyNot) {
  for (const Example& example : examples()) {
    const std::string got = outcome(example.columns(), example.message());
    if (example.expected.starts_with('!')) {
      EXPECT_THAT(got,
                  testing::AllOf(testing::StartsWith("!"), HasSubstr(example.expected.substr(1))))
          << example.json;
    } else {
      EXPECT_EQ(got, "+1|" + example.expected) << example.json;
    }
  }
}

TEST(Decoder, TakesTheConnectorsModesWhereAValueCouldBeEither) {
  const Example digits{"numeric", R"("1234")", "", "", numeric(12, 0)};
  EXPECT_EQ(outcome(digits.columns(), digits.message(), "", {.decimals = DecimalForm::base64}),
            "+1|-2658824");
  const Example bytes{"bytea", R"("00ff")", ""};
  EXPECT_EQ(outcome(bytes.columns(), bytes.message(), "", {.binaries = BinaryForm::hex}),
            R"(+1|\x00ff)");
}

TEST(Decoder, RefusesWhatIsPastItsLimits) {
  const auto with = [](const std::string& json) {
    const Example example{"text", json, ""};
    return outcome(example.columns(), example.message());
  };
  EXPECT_THAT(with(std::string(std::size_t{64} << 20U, ' ')), HasSubstr("limit of 64 MB"));
  std::string array = "[";
  for (int element = 0; element < 1100; ++element) array += R"("AQ==",)";
  const Example huge{"numeric[]", array + "null]", "",
                     R"("type":"array","items":{)" + decimal(-131'000) + "}"};
  // These two take minutes under the sanitizers, so they run only on request.
  if (std::getenv("CLEAVE_FUZZ_ROUNDS") == nullptr) return;
  EXPECT_THAT(outcome(huge.columns(), huge.message()), HasSubstr("limit of 128 MB"));
  for (array = "["; array.size() < 4'000'002;) array += "0,";
  EXPECT_THAT(with(array + "0]"), HasSubstr("limit of 2000000 values"));
}

TEST(Decoder, FollowsASchemaThatChangesAndChangesBack) {
  const Shape shape = shape_of({{"id", "int4"}, {"v", "numeric"}});
  const auto decoder = make_decoder(Format::debezium, {{"shop.t", &shape}}, {});
  for (int round = 0; round < 40; ++round) {
    const int scale = 1 + round / 2 % (round < 12 ? 2 : 11);
    EXPECT_EQ(outcome(*decoder, Example{"", R"("AQ==")", "", decimal(scale)}.message()),
              "+1|0." + std::string(scale - 1, '0') + "1");
  }
}

TEST(Decoder, MatchesColumnsAndFindsKeys) {
  const std::vector<Column> table{{"id", "int4"}, {"v", "text"}};
  EXPECT_EQ(outcome(table, R"({"op":"c","after":{"V":"no","ID":1,"v":"yes","x":0}})"), "+1|yes");
  EXPECT_THAT(outcome(table, R"({"op":"c","after":{"Id":1,"ID":2,"v":""}})"), HasSubstr("both"));
  EXPECT_THAT(outcome({{"id", "text"}}, R"({"op":"c","after":{"id":"a\u0000"}})"),
              HasSubstr("NUL"));
  EXPECT_EQ(outcome(table, R"({"op":"d","before":null})", R"({"id":7})"), "-7|NULL");
  EXPECT_EQ(outcome(table, R"({"op":"u","before":{"id":1},"after":{"id":2,"v":""}})"),
            "-1|NULL+2|");
  EXPECT_EQ(outcome(table, R"({"ts_ms":1})"), "");
  EXPECT_THAT(outcome(table, R"({"id":1,"v":""})"), HasSubstr("flattens"));
  EXPECT_EQ(outcome(table, R"({"database":"shop","table":"t","type":"update",)"
                           R"("data":{"id":2},"old":{"id":1}})"),
            "-1|NULL+2|SAME");
}

TEST(Decoder, ReportsFieldsAndColumnsThatMatchNothing) {
  const Shape shape = shape_of({{"id", "int4"}, {"v", "text"}});
  const auto debezium = make_decoder(Format::debezium, {{"shop.t", &shape}}, {});
  Decoded decoded = debezium->decode({}, R"({"op":"u","before":{"x":1},"after":{"id":1,"w":2}})");
  EXPECT_THAT(std::vector(decoded.surplus.begin(), decoded.surplus.end()),
              testing::ElementsAre("w"));
  EXPECT_THAT(std::vector(decoded.absent.begin(), decoded.absent.end()), testing::ElementsAre(1));
  EXPECT_THAT(debezium->key_fields(R"({"b":1,"a":2})"), testing::ElementsAre("b", "a"));
  const auto maxwell = make_decoder(Format::maxwell, {{"shop.t", &shape}}, {});
  decoded =
      maxwell->decode({}, R"({"database":"shop","table":"t","type":"insert","data":{"id":1}})");
  EXPECT_EQ(decoded.absent.size(), 1U);
  EXPECT_FALSE(decoded.spells_nulls);
  EXPECT_EQ(maxwell->decode({}, R"({"database":"shop","table":"T","type":"insert"})").unmapped,
            "shop.T");
}

TEST(Decoder, KeepsWhatAMaxwellUpdateDoesNotName) {
  const auto update = [](std::string_view rest) {
    return outcome({{"id", "int4"}, {"a", "text"}, {"b", "text"}},
                   fmt::format(R"({{"database":"shop","table":"t","type":"update",{}}})", rest));
  };
  EXPECT_EQ(update(R"("data":{"id":1,"a":"x"})"), "+1|x|SAME");
  EXPECT_EQ(update(R"("data":{"id":1,"a":null},"old":{"a":"x"})"), "+1|NULL|SAME");
  EXPECT_EQ(update(R"("data":{"id":1},"old":{"a":"x"})"), "+1|NULL|LOOKUP");
}

TEST(Decoder, GivesEqualMongoIdsOneSpelling) {
  const std::pair<std::string_view, std::string_view> spellings[] = {
      {R"({"$numberLong":"7"})", "7.0"},
      {R"({"$numberDouble":"1.5E3"})", R"({"$numberInt":"1500"})"},
      {R"({"$date":1767225600500})", R"({"$date":"2026-01-01T01:00:00.5+01:00"})"},
      {R"({"a":[{"$date":{"$numberLong":"-1"}}]})", R"({"a": [{"$date": -1}]})"},
      {R"({"$binary":"AAAAAAAAAAAAAAAAAAAAAQ==","$type":"04"})",
       R"({"$uuid":"00000000-0000-0000-0000-000000000001"})"},
      {R"({"$binary":"AQ==","$type":"8A"})", R"({"$binary":{"base64":"AQ==","subType":"8a"}})"}};
  for (const char* type : {"text", "jsonb"}) {
    for (const auto& [in_document, in_key] : spellings) {
      const std::string document = format::json_string(fmt::format(R"({{"_id":{}}})", in_document));
      const std::string made = outcome({{"id", type}}, R"({"op":"c","after":)" + document + "}");
      ASSERT_THAT(made, testing::StartsWith("+"));
      EXPECT_EQ(outcome({{"id", type}}, R"({"op":"d","source":{"connector":"mongodb"}})",
                        R"({"id":)" + format::json_string(in_key) + "}"),
                "-" + made.substr(1));
    }
  }
}

TEST(Decoder, AppliesAPartialUpdateOfADocumentOnlyIfThatIsSound) {
  const std::vector<Column> columns{{"id", "text"}, {"a", "jsonb"}, {"n", "int8"}};
  const std::vector<Column> whole{{"id", "text"}, {"doc", "jsonb"}};
  const std::string_view key = R"({"id":"{\"$oid\":\"ab\"}"})";
  const std::string_view set = R"({"op":"u","patch":"{\"$v\":1,\"$set\":{\"n\":2,\"x.y\":1}}"})";
  EXPECT_EQ(outcome(columns, set, key), "+ab|SAME|2");
  EXPECT_EQ(outcome(whole, set, key), "+ab|LOOKUP");
  for (const std::string_view unsound :
       {R"({"op":"u","updateDescription":{"removedFields":["n.b"]}})",
        R"({"op":"u","updateDescription":{"truncatedArrays":[{"field":"n","size":1}]}})",
        R"({"op":"u","patch":"{\"$v\":2,\"diff\":{}}"})"}) {
    EXPECT_THAT(outcome(columns, unsound, key), HasSubstr("capture.mode"));
  }
  EXPECT_EQ(outcome(whole, R"({"op":"c","after":"{\"_id\":5,\"doc\":1}"})"),
            R"(+5|{"_id":5,"doc":1})");
}

void mutate(std::string& text, const std::string& other, std::mt19937& random) {
  static const std::vector<std::string> kTokens{"null",        "[",       "]",  "{}", "[]",
                                                ",",           "\"",      "\\", "-",  "e999",
                                                "99999999999", "\\u0000", "=",  "."};
  const std::size_t at = random() % (text.size() + 1);
  switch (random() % 5) {
    case 0:
      text.erase(at, random() % 8);
      break;
    case 1:
      text.insert(at, kTokens[random() % kTokens.size()]);
      break;
    case 2:
      text.replace(at, 1, 1, static_cast<char>(random()));
      break;
    case 3:
      text.replace(at, 1, 1, static_cast<char>('0' + random() % 10));
      break;
    default:
      text.insert(at, other.substr(random() % (other.size() + 1), random() % 24));
  }
}

// Any message gives whole tuples or is unreadable, and leaves no trace in what follows it.
TEST(Decoder, SurvivesMutatedMessages) {
  std::vector<std::pair<std::string, std::string>> records;
  for (const auto& folder : std::set<std::filesystem::path>(
           std::filesystem::directory_iterator("tests/cases/sync"), {})) {
    std::ifstream file(folder / "messages.jsonl");
    for (std::string key, value; std::getline(file, key, '\t') && std::getline(file, value);) {
      records.emplace_back(key, value);
    }
  }
  ASSERT_GT(records.size(), 50U);
  const char* wanted = std::getenv("CLEAVE_FUZZ_ROUNDS");
  const int rounds = wanted != nullptr ? std::stoi(wanted) : 400;
  std::mt19937 random(7);
  const auto any = [&](const auto& list) -> const auto& { return list[random() % list.size()]; };
  int read = 0;
  for (int round = 0; round < rounds; ++round) {
    // Every encoding meets every type.
    const Example& example = any(examples());
    Example crossed = any(examples());
    if (random() % 2 == 0) crossed.schema = any(examples()).schema;
    std::vector<Column> columns = example.columns();
    const auto [key, original] =
        round % 2 == 0 ? any(records) : std::pair<std::string, std::string>("", crossed.message());
    if (round % 2 == 0) {
      columns = {{"id", "text"}};
      for (const char* name : {"name", "qty", "amount", "at", "bin", "doc", "price", "tags"}) {
        if (original.find(name) != std::string::npos)
          columns.push_back({name, any(examples()).type});
      }
    }
    const Shape shape = shape_of(columns);
    const bool is_maxwell = key.starts_with(R"({"database")");
    const auto decoder =
        make_decoder(is_maxwell ? Format::maxwell : Format::debezium, {{"shop.t", &shape}}, {});
    const std::string first = outcome(*decoder, original, key);
    for (int attempt = 0; attempt < 6; ++attempt) {
      std::string value = original;
      for (auto left = 1 + random() % 2; left > 0; --left)
        mutate(value, any(records).second, random);
      const std::string got = outcome(*decoder, value, key);
      ASSERT_EQ(got.find('\0'), std::string::npos) << value;
      read += got.starts_with('+') ? 1 : 0;
    }
    ASSERT_EQ(outcome(*decoder, original, key), first) << original;
  }
  EXPECT_GT(read, rounds / 20);
}

}  // namespace
}  // namespace cleave::format
