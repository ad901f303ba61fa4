// Where no table is distributed, a decoder is the plugin that it stands in for.

#include <gmock/gmock.h>

#include "extension/capture/slot.h"
#include "support/database.h"
#include "support/results.h"
#include "support/sandbox.h"

namespace cleave::test::cdc {
namespace {

using testing::EndsWith;
using testing::HasSubstr;

bool has_loaded(const pq::Connection& connection, const std::string& library) {
  const std::string libraries =
      read_file(fmt::format("/proc/{}/maps", connection.backend().value()));
  return libraries.find(library) != std::string::npos;
}

bool has_loaded_decoder(const pq::Connection& connection, const Plugin& plugin) {
  return has_loaded(connection, "cleave_decoders/" + plugin.name);
}

void write_every_kind_of_change(Session& db) {
  for (const char* statement : {
           "INSERT INTO t SELECT i, i::text FROM generate_series(1, 3000) i",
           "UPDATE t SET v = 'new' WHERE id = 1; DELETE FROM t WHERE id = 2",
           "INSERT INTO parts VALUES (1), (2), (3)",
           "SELECT pg_logical_emit_message(true, 'a', 'b')",
           "SELECT pg_logical_emit_message(false, 'c', 'd')",
           "BEGIN; INSERT INTO t VALUES (-1); PREPARE TRANSACTION 'p'",
           "COMMIT PREPARED 'p'",
           "SELECT pg_replication_origin_create('far'), pg_replication_origin_session_setup('far')",
           "INSERT INTO t VALUES (-2, 'replicated')",
           "SELECT pg_replication_origin_session_reset()",
           "TRUNCATE t, parts",
       }) {
    db.execute(Sql::verbatim(statement));
  }
}

TEST(CdcStockOutput, IsTheSameByteForByteInADatabaseWithoutTheExtension) {
  const std::vector<Plugin> plugins{
      pgoutput(),
      pgoutput(sql("'proto_version', '3', 'binary', 'on', 'messages', 'on', 'streaming', 'on'")),
      wal2json(sql("'include-xids', 'on', 'include-lsn', 'on'")),
      wal2json(sql("'format-version', '2', 'include-origin', 'on'"))};
  Server server({.settings = {{"logical_decoding_work_mem", "64kB"}}});
  pq::Connection db = server.connect();
  db.execute(sql(R"(
      CREATE TABLE t (id int PRIMARY KEY, v text);
      CREATE TABLE parts (id int) PARTITION BY HASH (id);
      CREATE TABLE parts_100001 PARTITION OF parts FOR VALUES WITH (MODULUS 1, REMAINDER 0);
      CREATE PUBLICATION feed FOR ALL TABLES)"));
  std::vector<std::string> slots(plugins.size());
  std::ranges::transform(plugins, slots.begin(), [&](auto& each) { return create_slot(db, each); });
  write_every_kind_of_change(db);

  std::vector<Messages> decoded;
  for (std::size_t at = 0; at < plugins.size(); ++at) {
    decoded.push_back(peek(db, slots[at], plugins[at]));
    ASSERT_TRUE(has_loaded_decoder(db, plugins[at]));
    EXPECT_THAT(decoded.back(), testing::Contains(HasSubstr("replicated")));
  }

  server.restart({{"shared_preload_libraries", ""}});
  pq::Connection stock = server.connect();
  for (std::size_t at = 0; at < plugins.size(); ++at) {
    EXPECT_TRUE(peek(stock, slots[at], plugins[at]) == decoded[at]) << plugins[at];
    ASSERT_FALSE(has_loaded_decoder(stock, plugins[at]));
  }
}

TEST(CdcLibraryPath, LoadsADecoderIntoAServerThatHasNotPreloadedCleave) {
  Server server;
  pq::Connection db = server.connect();
  db.execute(sql(R"(
      CREATE EXTENSION cleave; CREATE TABLE t (id int, v text); CREATE PUBLICATION feed FOR TABLE t;
      SELECT create_distributed_table('t', 'id', shard_count => 2))"));
  const std::vector<std::pair<Plugin, std::string>> slots{
      {pgoutput(), create_slot(db, pgoutput())}, {wal2json(), create_slot(db, wal2json())}};
  db.execute(sql("INSERT INTO t VALUES (1, 'one')"));
  const std::vector<Messages> expected{changes_in(db, slots[0].second, pgoutput()),
                                       changes_in(db, slots[1].second, wal2json())};

  server.restart({{"shared_preload_libraries", ""}});
  for (std::size_t at = 0; at < slots.size(); ++at) {
    const auto& [plugin, slot] = slots[at];
    db = server.connect();
    EXPECT_NE(changes_in(db, slot, plugin), expected[at]) << "the stock plugin shows the shard";
    db = server.connect();
    db.execute(sql("SET dynamic_library_path = '$libdir/cleave_decoders:$libdir'"));
    EXPECT_EQ(changes_in(db, slot, plugin), expected[at]);
    EXPECT_THAT(error_of(db, sql("LOAD 'cleave'")).what(), HasSubstr("when the server starts"));
    EXPECT_EQ(changes_in(db, slot, plugin), expected[at]);
  }
}

TEST(CdcLibraryPath, KeepsTheDecodersAheadOfAnyValue) {
  const Server server({.settings = {{"dynamic_library_path", "/site:$libdir"}}});
  pq::Connection db = server.connect();
  const Sql show = sql("SHOW dynamic_library_path");
  EXPECT_EQ(text_of(db, show), "$libdir/cleave_decoders:/site:$libdir");

  db.execute(sql("ALTER SYSTEM SET dynamic_library_path = '$libdir:/other'"));
  db.execute(sql("SELECT pg_reload_conf()"));
  wait_until("the value is reloaded", [&] { return text_of(db, show).ends_with("/other"); });
  EXPECT_EQ(text_of(db, show), "$libdir/cleave_decoders:$libdir:/other");

  db.execute(sql("SET dynamic_library_path = '$libdir'"));
  EXPECT_EQ(text_of(db, show), "$libdir/cleave_decoders:$libdir");
  db.execute(sql("RESET dynamic_library_path"));
  EXPECT_THAT(text_of(db, show), EndsWith("cleave_decoders:$libdir:/other"));
}

TEST(CdcLibraryPath, HoldsDecodersWithNoneOfTheExtensionsCode) {
  const Database database;
  pq::Connection db = database.connect();
  const auto folder =
      db.value<std::string>(sql("SELECT setting FROM pg_config WHERE name = 'PKGLIBDIR'"));
  for (const char* name : {"pgoutput", "wal2json"}) {
    const std::string contents =
        output_of({"readelf", "--dynamic", "--symbols", "--demangle", "--wide",
                   fmt::format("{}/cleave_decoders/{}.so", folder, name)});
    EXPECT_THAT(contents, HasSubstr("_PG_output_plugin_init"));
    EXPECT_THAT(contents,
                testing::Not(testing::ContainsRegex("FUNC.*cleave::extension::[a-z_]+\\(")));
    EXPECT_THAT(contents, testing::Not(HasSubstr("libpq")));
  }
}

}  // namespace
}  // namespace cleave::test::cdc
