// What cleave stream writes, cleave sync reads back equal, and Kafka Connect could read.

#include <cstdlib>

#include "tools/format/decode/json.h"
#include "tools/stream/stream_command.h"
#include "tools/sync/fixture.h"

namespace cleave::test {
namespace {

using format::decode::Json;

constexpr int kRows = 40;

struct Sample {
  std::string type;
  // SQL for any value, and texts of the values at the type's edges.
  std::string any;
  std::vector<std::string> edges = {};
  // For a target column of another precision, or of a related type.
  std::string other = {};
};

const std::vector<Sample>& samples() {
  const std::string moment =
      "'2000-01-01'::timestamp + between_(-2e11, 3e11) * interval '1.000001s'";
  const std::string clock = "'00:00'::time + random() * interval '24h'";
  const std::string real = "(random() - 0.5) * 10 ^ between_(-30, 30)";
  const std::string spot = "point(random(), -random())";
  const std::string words = "string_agg(chr(between_(1, 400)::int), '') FROM generate_series(0, i)";
  const std::string placeholder = "__debezium_unavailable_value";
  const std::vector<std::string> moments{"infinity",
                                         "-infinity",
                                         "4714-11-24 00:00 BC",
                                         "0001-12-31 23:59:59.999 BC",
                                         "1969-12-31 23:59:59.5",
                                         "1970-01-20",
                                         "294247-01-10 04:00:54.775807",
                                         "294247-01-09 19:47:05.2",
                                         "294276-12-30"};
  const std::vector<std::string> clocks{"00:00", "24:00", "00:00:29.7", "23:59:59.999999"};
  static const std::vector<Sample> kSamples{
      {"bool", "random() < 0.5"},
      {"int2", "between_(-3e4, 3e4)", {"-32768", "32767"}, "int8"},
      {"int4", "between_(-2e9, 2e9)", {"-2147483648", "2147483647"}, "numeric"},
      {"int8", "between_(-9e18, 9e18)", {"-9223372036854775808", "9223372036854775807"}},
      {"oid", "between_(0, 4e9)"},
      {"float4", real, {"NaN", "Infinity", "-Infinity", "-0", "1e-45", "3.4028235e38"}},
      {"float8", real, {"NaN", "Infinity", "-Infinity", "-0", "5e-324", "1.7976931348623157e308"}},
      {"numeric", real, {"NaN", "Infinity", "-Infinity", "1.500", "1234", "1e300"}},
      {"numeric(12,4)", "random() * 1e6", {"NaN", "0"}, "numeric(20,1)"},
      {"numeric(5,-2)", "random() * 1e6", {}, "numeric"},
      {"money", "between_(-1e9, 1e9)", {"-92233720368547758.08", "92233720368547758.07", "-0.01"}},
      {"text", words, {"", "NULL", R"({"a\"})", "𝄞", placeholder}},
      {"char(5)", "i", {""}, "char(9)"},
      {"\"char\"", "chr(65 + i)", {"", "\\377"}},
      {"name", "md5(i::text)"},
      {"bytea", "substr(sha512(i::text::bytea), 1, i)", {"", "\\xdeadbeef", placeholder}},
      {"bit(1)", "i", {}, "varbit"},
      {"bit(4)", "i"},
      {"bit(20)", "between_(0, 1e6)", {"00000000000000000000", "00000000000000000001"}, "varbit"},
      {"varbit", "i::bit(9)", {"", "0", "0010"}},
      {"date", moment, {"infinity", "-infinity", "4714-11-24 BC", "0001-02-29 BC"}, "timestamp"},
      {"date", moment, {"5874897-12-31"}},
      {"time", clock, clocks, "time(2)"},
      {"time(0)", clock, clocks, "time"},
      {"time(3)", clock, clocks, "time(6)"},
      {"timetz", clock, {"24:00-15:59", "00:00:00.000001+05:30:15", "12:00+02"}, "timetz(1)"},
      {"timestamp", moment, moments, "timestamp(3)"},
      {"timestamp(0)", moment, moments, "timestamptz"},
      {"timestamp(3)", moment, moments, "timestamp"},
      {"timestamp(4)", moment, moments, "date"},
      {"timestamptz", moment, moments, "timestamp(2)"},
      {"timestamptz(0)", moment, moments, "timestamptz"},
      {"interval",
       "between_(-99, 99) * interval '1 mon -3 days' + between_(-1e12, 1e12) * interval '1us'",
       {"0", "-00:00:00.000001", "178956970 years 7 mons 2147483647 days",
        "2562047788:00:54.775807", "-178956970 years -8 mons -2147483648 days"}},
      {"interval(2)", "random() * interval '9 days'", {}, "interval(0)"},
      {"uuid", "md5(i::text)"},
      {"json", "to_json(" + real + ")", {"null", R"({"a": 1,  "a":"\u0000"})", R"("x")", "[[1]]"}},
      {"jsonb",
       "to_jsonb(" + words.substr(0, words.find(" FROM")) + ") FROM generate_series(0, i)",
       {"null", "[1.50]", R"("\\u0000")"},
       "json"},
      {"jsonpath", "'$.a[*] ? (@ > 1)'"},
      {"xml", R"('<a b="c">d</a> e')"},
      {"inet", "'192.0.2.1/24'", {"2001:db8::1"}},
      {"cidr", "'192.0.2.0/24'"},
      {"macaddr", "substr(md5(i::text), 1, 12)"},
      {"macaddr8", "substr(md5(i::text), 1, 16)"},
      {"point", spot, {"(NaN,-0)", "(1e300,-Infinity)"}},
      {"line", "line(" + spot + ", point(2, 2))"},
      {"lseg", "lseg(" + spot + ", point(2, 2))"},
      {"box", "box(" + spot + ", point(2, 2))"},
      {"path", "'[(0,0),(1,1)]'", {"((0,0),(1,1))"}},
      {"polygon", "polygon(3, circle(" + spot + ", 1))"},
      {"circle", "circle(" + spot + ", i)"},
      {"tsvector", R"('a:1 ''b\\ c'':2B')", {""}},
      {"tsquery", "'a & !b:*'"},
      {"int4range", "int4range(-i, i)", {"empty", "(,)"}},
      {"numrange", "numrange(-random()::numeric, 'Infinity')"},
      {"daterange", "daterange((" + moment + ")::date, NULL)"},
      {"tsrange", "tsrange(" + moment + ", 'infinity')"},
      {"tstzmultirange", "tstzmultirange(tstzrange(NULL, " + moment + "))", {"{}"}},
      {"int8multirange", "'{[1,3),[5,7)}'"},
      {"pg_lsn", "'16/B374D848'"},
      {"pg_snapshot", "'10:20:10,14'"},
      {"tid", "'(1,2)'"},
      {"xid8", "'42'"},
      {"regclass", "'information_schema.sql_parts'"},
      {"regtype", "'mood'"},
      {"aclitem", "'postgres=r/postgres'"},
      {"oidvector", "'1 2'"},
      {"mood", "'sad'", {"so, so", "NULL"}},
      {"pair", "ROW(i::money, " + moment + ")::pair", {"(,)"}},
      {"instant", moment, moments, "timestamp"},
      {"numbers", "ARRAY[i, NULL]", {"{{1},{2}}", "[0:0]={1}"}},
      {"hstore", R"('a=>"b\"", c=>NULL')", {""}},
  };
  return kSamples;
}

Sql types() {
  return sql(R"(CREATE EXTENSION hstore; CREATE TYPE mood AS ENUM ('sad', 'so, so', 'NULL');
                CREATE TYPE pair AS (a money, b timestamptz);
                CREATE DOMAIN instant AS timestamp(3); CREATE DOMAIN numbers AS int[])");
}

// Each sample is a column vN and an array aN.
Sql table(std::string_view name, bool other) {
  std::string columns;
  for (std::size_t at = 0; at < samples().size(); ++at) {
    const Sample& sample = samples()[at];
    columns += fmt::format(", v{0} {1}, a{0} {1}[]", at,
                           other && !sample.other.empty() ? sample.other : sample.type);
  }
  return Sql::verbatim(fmt::format("CREATE TABLE {} (id int PRIMARY KEY, n int{})", name, columns));
}

// The first rows have the edges, the last is NULL, and the arrays take turns with their shapes.
Sql fill() {
  std::vector<Sql> values;
  std::string columns;
  for (std::size_t at = 0; at < samples().size(); ++at) {
    const Sample& sample = samples()[at];
    std::vector<Sql> cases{sql("WHEN {} THEN NULL", kRows)};
    const Sql type = Sql::verbatim(sample.type);
    for (const std::string& edge : sample.edges) {
      cases.push_back(sql("WHEN {} THEN {}::{}", cases.size(), Text{edge}, type));
    }
    values.push_back(sql("CASE i {} ELSE (SELECT {} WHERE i > 0)::{} END AS v{}",
                         Sql::join(cases, " "), Sql::verbatim(sample.any), type, at));
    // ARRAY[] would take a domain over an array for that array.
    columns += sample.type == "numbers"
                   ? fmt::format(R"(, v{}, '{{"{{1,2}}",NULL,"{{}}"}}')", at)
                   : fmt::format(
                         ", v{0}, CASE (i + shift) % 5 WHEN 0 THEN '{{}}' WHEN 1 THEN "
                         "ARRAY[[v{0}], [NULL::{1}]]"
                         " WHEN 2 THEN array_fill(v{0}, '{{2,1}}', '{{0,-3}}') ELSE ARRAY[v{0}, "
                         "NULL, lag(v{0}) OVER ()] END",
                         at, sample.type);
  }
  return sql(
      "INSERT INTO wide SELECT i + base, 0{} FROM (SELECT i, {} FROM generate_series(1, {}) i "
      "OFFSET 0) v,"
      " (SELECT coalesce(max(id), 0), between_(0, 4) FROM wide) b (base, shift)",
      Sql::verbatim(columns), values, kRows);
}

// As Kafka Connect's JsonConverter would take it, without turning it into 0, false or null.
void expect_of_schema(const Json& schema, const Json& value, const std::string& path) {
  const std::string_view type = schema["type"].text;
  if (value.is_null()) {
    EXPECT_EQ(schema["optional"].text, "true") << path;
  } else if (type == "struct" && value.is_object()) {
    EXPECT_EQ(value.size, schema["fields"].size) << path;
    auto member = value.begin();
    for (const Json& field : schema["fields"]) {
      ASSERT_TRUE(member != value.end() && (*member).name == field["field"].text) << path;
      expect_of_schema(field, *member, fmt::format("{}.{}", path, (*member).name));
      ++member;
    }
  } else if (type == "array" && value.is_array()) {
    for (const Json& element : value) expect_of_schema(schema["items"], element, path);
  } else if (type.starts_with("int") && value.is_number()) {
    std::int64_t number = 0;
    const auto [end, failure] = std::from_chars(value.text.begin(), value.text.end(), number);
    const std::int64_t high = number >> (std::stoi(std::string(type.substr(3))) - 1);
    EXPECT_TRUE(failure == std::errc{} && end == value.text.end() && (high == 0 || high == -1))
        << path;
  } else {
    const bool suits = value.is_string()   ? type == "string" || type == "bytes"
                       : value.is_number() ? type == "float" || type == "double"
                                           : value.is_boolean() && type == "boolean";
    EXPECT_TRUE(suits) << path << " is declared " << type << ": " << excerpt(value);
  }
}

class StreamToSync : public Sync, public testing::WithParamInterface<bool> {
 protected:
  StreamToSync() {
    // Neither side may depend on how its database writes or reads values.
    for (const std::string& name : {origin.name(), database.name()}) {
      for (const char* setting :
           {"DateStyle = 'German, DMY'", "TimeZone = 'Asia/Kathmandu'",
            "IntervalStyle = sql_standard", "extra_float_digits = -5", "bytea_output = escape",
            "array_nulls = off", "xmloption = document"}) {
        db.execute(sql("ALTER DATABASE {} SET {}", Identifier{name}, Sql::verbatim(setting)));
      }
    }
  }

  void stream(Command options) {
    options.insert(options.end(), {"--brokers", kafka.brokers(), "--drain"});
    if (GetParam()) options.emplace_back("--schemas");
    output_of(stream_of(origin.conninfo(), options));
  }

  void load(const std::string& table) {
    const Outcome outcome =
        drain({{"s.type", "debezium"}, {"s.namespace", "cleave"}, {"s.kafka.groupid", table}},
              "public.wide = public." + table);
    ASSERT_EQ(outcome.status, 0) << outcome.errors;
  }

  void expect_equal(const std::string& table) {
    const Sql all = sql("SELECT * FROM {} ORDER BY id", Identifier{table});
    const Rows wanted = source.query(all);
    const Rows got = db.query(all);
    ASSERT_EQ(got.size(), wanted.size());
    for (std::size_t row = 0; row < got.size(); ++row) {
      for (std::size_t column = 2; column < got[row].fields().size(); ++column) {
        EXPECT_EQ(got[row].fields()[column], wanted[row].fields()[column])
            << table << ": " << samples()[column / 2 - 1].type;
      }
    }
  }

  Database origin;
  pq::Connection source = origin.connect();
};

TEST_P(StreamToSync, KeepsValuesOfEveryType) {
  const char* seed = std::getenv("CLEAVE_VALUES_SEED");
  for (Session* each : {&source, &db}) {
    each->execute(sql("SET TimeZone = 'UTC'; SET lc_monetary = 'C'; {}; {}; {}", types(),
                      table("wide", false), table("other", true)));
  }
  source.execute(sql(R"(
      CREATE FUNCTION between_(float8, float8) RETURNS int8 RETURN $1 + random() * ($2 - $1);
      CREATE PUBLICATION feed FOR TABLE wide; SET jit = off; SELECT setseed(1.0 / {}); {})",
                     seed != nullptr ? std::stoi(seed) : 1 + int{GetParam()}, fill()));
  stream({"--snapshot"});
  // Rows this wide keep their longer values out of line, so an update leaves those unchanged.
  source.execute(
      sql("{}; UPDATE wide SET n = 1 WHERE id <= 9; UPDATE wide SET id = -id WHERE id % 20 = 3;"
          "INSERT INTO other TABLE wide",
          fill()));
  stream({});
  for (const std::string name : {"wide", "other"}) {
    load(name);
    expect_equal(name);
  }
  if (!GetParam()) return;
  format::decode::JsonParser parser;
  for (const KafkaMessage& message : kafka.messages("cleave.public.wide")) {
    for (const auto& text : {message.key, message.value}) {
      if (!text) continue;
      const Json& json = parser.parse(*text);
      expect_of_schema(json["schema"], json["payload"], "");
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Schemas, StreamToSync, testing::Bool());

TEST_F(Sync, KeepsAnAmountOfMoneyInAnyLocale) {
  // A locale of the test's own: only the server that has this LOCPATH knows it.
  const std::filesystem::path locales = new_folder();
  write_file(locales / "source", "LC_MONETARY\ncopy \"ar_KW\"\nEND LC_MONETARY\n");
  Program({"localedef", "-c", "-i", locales / "source", "-f", "UTF-8", locales / "dinar"}).finish();
  output_of({"cp", "-r", "/usr/lib/locale/C.utf8", locales});
  setenv("LOCPATH", locales.c_str(), 1);  // NOLINT(concurrency-mt-unsafe)
  const Server server({.settings = {{"lc_monetary", "dinar"}}});
  unsetenv("LOCPATH");  // NOLINT(concurrency-mt-unsafe)
  pq::Connection own = server.connect();
  own.execute(sql(R"(CREATE TABLE m (id int PRIMARY KEY, a money, b money, c money[]);
      CREATE TABLE same (id int PRIMARY KEY, a money, b numeric, c money[]);
      INSERT INTO m SELECT 1, v, v, ARRAY[v] FROM CAST (-1234.567 AS money) v;
      CREATE PUBLICATION feed FOR TABLE m)"));
  output_of(stream_of(server.conninfo(), {"--brokers", kafka.brokers(), "--snapshot", "--drain"}));
  const Outcome outcome =
      drain({{"s.type", "debezium"},
             {"s.namespace", "cleave"},
             {"target.url", fmt::format("jdbc:postgresql://127.0.0.1:{}/postgres", server.port())}},
            "public.m = public.same");
  ASSERT_EQ(outcome.status, 0) << outcome.errors;
  EXPECT_EQ(text_of(own, sql("SELECT a::numeric, b, c[1]::numeric FROM same")),
            "-1234.567|-1234.567|-1234.567");
}

KafkaMessage deleted(const std::string& key, std::string_view before) {
  return {key, fmt::format(R"({{"op":"d","source":{{"ts_ms":1}},"before":{}}})", before)};
}

TEST_F(Sync, DeletesByAWiderKeyUnlessTheRowShowsItIsMadeUp) {
  db.execute(sql(R"(ALTER TABLE t DROP CONSTRAINT t_pkey, ADD PRIMARY KEY (id, n);
                    INSERT INTO t VALUES (1, 0), (2, 7), (3, 42))"));
  kafka.produce(
      topic,
      {deleted(R"({"id":1})", R"({"id":1,"n":0})"), deleted(R"({"id":2})", R"({"id":2,"n":7})"),
       deleted(R"({"id":2})", R"({"id":2,"n":7})"), deleted(R"({"id":3})", R"({"id":3,"n":1})")});
  expect_failure(drain({{"s.type", "debezium"}}), R"(does not give column "n")");
  EXPECT_EQ(rows(), "3|42");
}

// Under an identity index, Debezium makes up the primary key, even in the message's key.
TEST_F(Sync, DeletesByAKeyOfZeroOnlyTheRowThatTheMessageDescribes) {
  db.execute(sql("INSERT INTO t VALUES (0, 5), (1, 6)"));
  kafka.produce(topic, {deleted(R"({"id":0})", R"({"id":0,"n":5})"), created(0, 0),
                        deleted(R"({"id":0})", R"({"id":0,"n":6})")});
  expect_failure(drain({{"s.type", "debezium"}}), R"(does not give column "id")");
  EXPECT_EQ(rows(), "0|0\n1|6");
}

}  // namespace
}  // namespace cleave::test
