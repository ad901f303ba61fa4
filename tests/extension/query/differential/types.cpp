#include "extension/query/differential/types.h"

#include <algorithm>

namespace cleave::test::differential {
namespace {

constexpr unsigned kOrdered = kSortable | kComparable;
constexpr unsigned kScalar = kOrdered | kElement;
constexpr unsigned kFull = kScalar | kMinMax;
constexpr unsigned kContrib = kSortable | kComparableInExt | kElement;

// clang-format off
const std::vector<Type> kTypes = {
  {"int", "int", kFull, {"0", "1", "2", "3", "7", "-1", "-12", "25", "999"}, "$ % 1000"},
  {"bigint", "bigint", kFull, {"0", "2", "-7", "4294967296", "-9007199254740993"}, "$ % 10000000000000000"},
  {"numeric", "numeric", kFull, {"0", "1", "1.0", "1.00", "-2.5", "0.001", "123456789.125", "NaN"},
   "round($ % 1000000000, 3)", "trim_scale($)"},
  {"float", "float8", kFull, {"0", "-0", "0.1", "0.30000000000000004", "-2.5", "1e15", "Infinity", "NaN"}, "$", "($ + 0)"},
  {"real", "float4", kFull, {"0.1", "1", "-2.5", "16777216", "3.1415927"}, "$", "($ + 0)"},
  {"bool", "boolean", kScalar, {"true", "true", "false"}},
  {"text", "text", kFull, {"", "red", "Red", "RED", "blue", "a b", "it''s", "50%", "crème brûlée", "the who", "a10", "a9"}, "left($, 30)"},
  {"varchar", "varchar(8)", kFull, {"red", "Red", "red ", "blue", ""}, "$::varchar(8)"},
  {"char", "char(5)", kFull, {"red", "Red", " red", "blue", ""}, "$::char(5)", "$::text"},
  {"bytewise", "text", kFull, {"red", "Red", "Zoo", "é", "a10", "a9"}, "left($, 30)", "$", "\"C\""},
  {"natural", "text", kFull, {"red", "Red", "Zoo", "é", "a10", "a9"}, "left($, 30)", "$", "ext.natural"},
  {"caseless", "text", kFull, {"red", "Red", "RED", "blue", "BLUE"}, "$", "pg_catalog.lower($ COLLATE \"default\")", "ext.caseless"},
  {"bytea", "bytea", kScalar, {"", "red", "a b", "é"}, "substr($, 1, 30)"},
  {"uuid", "uuid", kScalar, {"00000000-0000-0000-0000-000000000000", "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11", "ffffffff-0000-4ef8-bb6d-6bb9bd380a11"}},
  {"inet", "inet", kFull, {"192.0.2.1", "192.0.2.0/24", "198.51.100.7", "2001:db8::1"}},
  {"bits", "varbit", kScalar, {"", "0", "101", "00001111"}, "$::varbit(16)"},
  {"date", "date", kFull, {"2024-02-29", "2024-03-10", "2024-10-03", "1999-12-31", "2024-11-03"}},
  {"time", "time", kFull, {"00:00", "02:30", "12:00:00.5", "23:59:59.999999"}},
  {"timestamp", "timestamp", kFull, {"2024-03-10 02:30", "2024-11-03 01:30", "2024-02-29 00:00", "1999-12-31 23:59:59.999999"}},
  {"timestamptz", "timestamptz", kFull, {"2024-03-10 07:30+00", "2024-11-03 05:30+00", "2024-02-29 00:00+00", "2024-02-28 23:00-05", "1999-12-31 23:59:59.5+09"}},
  {"interval", "interval", kFull, {"P1D", "PT24H", "P1M", "P30D", "PT0S", "P-1DT2H", "P1Y2M3DT4H5M6.5S"},
   "least(greatest($, 'P-9Y'), 'P9Y')", "justify_interval($)"},
  {"json", "json", kElement, {R"({"a": 1,  "a": 2})", R"({"b": "red"})", "[1, 2]", "null"}},
  {"jsonb", "jsonb", kScalar, {R"({"a": 1})", R"({"a": {"b": [1, 2]}, "red": true})", R"([1, "red", null])", R"("red")", "null"},
   "CASE WHEN length($::text) < 200 THEN $ END", "jsonb_typeof($)"},
  {"point", "point", kElement, {"(0,0)", "(0.1,2)", "(-3,4)"}},
  {"tsvector", "tsvector", kScalar, {"red:1 blue:2", "creme:1 brule:2", "who", ""}, "strip($)"},
  {"oid", "oid", kFull, {"0", "1259", "16384", "900001", "4294967295"}},
  {"regclass", "regclass", kScalar, {"pg_catalog.pg_class", "public.log", "ext.marker"}},
  {"regtype", "regtype", kScalar, {"integer", "ext.citext", "public.mood"}},
  {"regconfig", "regconfig", kScalar, {"pg_catalog.simple", "pg_catalog.english", "pg_catalog.french", "ext.plain_words"}},
  {"ints", "int[]", kOrdered | kMinMax, {"{}", "{1}", "{1,2,3}", "{3,NULL,1}", "[0:1]={7,2}"}, "$[:6]"},
  {"texts", "text[]", kOrdered | kMinMax, {"{}", "{red}", "{Red,blue}", R"({"a b","NULL",""})"}, "$[:6]"},
  {"range", "int4range", kScalar, {"empty", "[1,5)", "[3,30]", "(,2)", "[7,)"}},
  {"period", "tstzrange", kScalar, {"empty", "[2024-02-29 00:00+00,2024-03-10 07:30+00]", "[2024-03-01 00:00+09,)"}},
  {"multirange", "int4multirange", kScalar, {"{}", "{[1,3),[7,9)}", "{(,0),[2,26)}"}},
  {"mood", "public.mood", kFull, {"sad", "ok", "glad"}},
  {"moods", "public.mood[]", kOrdered | kMinMax, {"{}", "{ok}", "{glad,sad}"}, "$[:6]"},
  {"positive", "public.positive", kFull, {"1", "2", "7", "500"}, "$ % 1000 + 1"},
  {"label", "ext.label", kFull, {"red", "Red", "BLUE"}, "$", "pg_catalog.lower($::text)"},
  {"pair", "public.pair", kScalar, {"(1,red)", "(1,RED)", "(2,)", "(,)", R"x((7,"a b"))x"},
   "ROW(($).n % 1000, left(($).tag::text, 30))::public.pair", "(($).n || pg_catalog.lower(($).tag::text))"},
  // Off the search path, its values are compared as text.
  {"citext", "ext.citext", kFull, {"red", "Red", "RED", "blue", "Blue", ""}, "left($::text, 30)::ext.citext", "pg_catalog.lower($::text)"},
  {"citexts", "ext.citext[]", kOrdered, {"{}", "{red}", "{RED}", "{Red,blue}"}, "$[:6]", "pg_catalog.lower($::text)"},
  {"hstore", "ext.hstore", kSortable | kElement, {"", "a=>1", "a=>1, red=>NULL", "red=>blue, b=>2"},
   "CASE WHEN length($::text) < 200 THEN $ END"},
  {"ltree", "ext.ltree", kContrib, {"", "top", "top.red", "top.red.dark", "top.Blue"}, "CASE WHEN ext.nlevel($) < 9 THEN $ END"},
  {"cube", "ext.cube", kContrib, {"(1,2)", "(0,0),(3,3)", "(0.1,-1),(2,7)"}, "$", "ext.cube_size($)"},
};

const std::vector<KeyType> kKeyTypes = {
  {"int", "$", "$::bigint"},
  {"int", "$", "$::numeric"},
  {"bigint", "($ * 1000003::bigint)", "($ + 0)"},
  {"text", "('key ' || $::text)", "$::varchar"},
  {"numeric", "($ * 0.5)", "($ + 0.000)"},
  {"date", "('2024-01-01'::date + $)", "$::timestamp"},
  {"uuid", "md5($::text)::uuid", "$::text::uuid"},
  {"citext", "('Key' || $::text)::ext.citext", "upper($::text)::ext.citext"},
};
// clang-format on

}  // namespace

std::string Type::declaration() const {
  return std::string(name) + (collation.empty() ? "" : " COLLATE ") + std::string(collation);
}

const std::vector<Type>& types() { return kTypes; }

const Type* find_type(std::string_view symbol) {
  const auto found = std::ranges::find(kTypes, symbol, &Type::symbol);
  return found != kTypes.end() ? &*found : nullptr;
}

const std::vector<KeyType>& key_types() { return kKeyTypes; }

std::string fill(std::string_view pattern, std::string_view value) {
  if (pattern == "$") return std::string(value);
  std::string text;
  for (const char letter : pattern) {
    if (letter == '$') {
      text.append("(").append(value).append(")");
    } else {
      text += letter;
    }
  }
  return text;
}

}  // namespace cleave::test::differential
