#include <gmock/gmock.h>

#include <csignal>
#include <sstream>

#include "support/cluster.h"

namespace cleave::test {
namespace {

using testing::HasSubstr;

class StatusCommand : public ClusterTest {
 protected:
  explicit StatusCommand(const ClusterOptions& options = {}) : ClusterTest(options) {
    for (const char* table : {"a", "b"}) {
      db.execute(sql("CREATE TABLE {} (id int PRIMARY KEY)", Identifier{table}));
      db.execute(sql("SELECT create_distributed_table({}, 'id', shard_count => 2)", Text{table}));
    }
  }

  std::string status_at(const std::string& path, const std::string& user = "postgres") {
    const std::string json = output_of({"cleave", "status", database.conninfo(user), "--json"});
    return text_of(
        db, sql("SELECT jsonb_path_query_array({}, {}, silent => true)", Text{json}, Text{path}));
  }

  // What takes over a second is shown as unknown, so on a busy machine it must be asked again.
  void expect_status(const std::string& path, const std::string& expected,
                     const std::string& user = "postgres") {
    constexpr int kTries = 5;
    std::string found = status_at(path, user);
    for (int tries = 1; found != expected && tries < kTries; ++tries) found = status_at(path, user);
    EXPECT_EQ(found, expected) << path;
  }

  void expect_unknown_sizes_on(const std::string& nodes) {
    expect_status("$.tables.shards[*] ? (@.size == null).node_id", nodes);
  }
};

TEST_F(StatusCommand, ShowsSizesAndJobsToAnyRole) {
  db.execute(sql("INSERT INTO a SELECT generate_series(1, 1000); CREATE ROLE onlooker LOGIN"));
  db.execute(sql("ALTER TABLE b RENAME TO {}", Identifier{"b\x1b[2J"}));
  expect_status("$.tables.size",
                text_of(db, sql("SELECT jsonb_agg(size ORDER BY size) FROM cleave.tables")),
                "onlooker");
  db.execute(
      sql("SELECT alter_distributed_table('a', shard_count => 3,"
          " cascade_to_colocated => false, cutover => 'manual')"));
  const std::string text = output_of({"cleave", "status", database.conninfo("onlooker")});
  EXPECT_THAT(text, testing::ContainsRegex("alter +public.a +ready .* 1000/1000 +#+\n"));
  EXPECT_THAT(text, HasSubstr(R"(Table public."b\x1b[2J": 2 shards)"));
  EXPECT_EQ(text.find('\x1b'), std::string::npos);
}

TEST_F(StatusCommand, LeavesOutOnlyTheSizesThatAreLocked) {
  pq::Connection locker = worker(1);
  locker.execute(sql("BEGIN; LOCK {}", Sql::verbatim(db.value<std::string>(
                                           sql("SELECT shard_name FROM cleave.shards WHERE "
                                               "table_name = 'a'::regclass AND node_id = 1")))));
  expect_unknown_sizes_on("[1]");
  locker = database.connect();
  locker.execute(sql("BEGIN; LOCK a, b"));
  expect_unknown_sizes_on("[1, 2, 1, 2]");
  expect_status("$.nodes.answers", "[true, true, true]");
}

TEST_F(StatusCommand, CountsAPartitionedTableOnce) {
  db.execute(sql(R"(DROP TABLE a, b; CREATE TABLE p (id int PRIMARY KEY) PARTITION BY RANGE (id);
                    CREATE TABLE low PARTITION OF p FOR VALUES FROM (0) TO (50);
                    CREATE TABLE high PARTITION OF p DEFAULT;
                    INSERT INTO p SELECT generate_series(1, 100))"));
  db.execute(sql("SELECT create_distributed_table('p', 'id', shard_count => 2)"));
  EXPECT_EQ(status_at("$.tables.table_name"), R"(["public.high", "public.low"])");
  expect_status(
      "$.nodes[1].size + $.nodes[2].size",
      text_of(db, sql("SELECT jsonb_agg(size) FROM cleave.tables WHERE table_name::text = 'p'")));
}

class StatusInAnOutage : public StatusCommand {
 protected:
  StatusInAnOutage() : StatusCommand({.own_servers = ServerOptions{}}) {}
};

TEST_F(StatusInAnOutage, ShowsASilentOrStoppedWorkerAndRidesOutARestart) {
  Server& lost = cluster.node(1).server();
  const auto postmaster =
      worker(1).value<int>(sql(R"(SELECT split_part(pg_read_file('postmaster.pid'), E'\n', 1))"));
  kill(postmaster, SIGSTOP);
  EXPECT_NO_THROW(expect_status("$.nodes ? (@.answers == false).node_id", "[1]"));
  kill(postmaster, SIGCONT);
  lost.stop();
  expect_status("$.nodes.answers", "[true, false, true]");
  expect_unknown_sizes_on("[1, 1]");

  Program watch({"cleave", "status", database.conninfo(), "--watch", "--json"});
  const auto wait_for_line = [&](const char* start) {
    const std::size_t seen = watch.output().size();
    wait_until(start, [&] { return watch.output().find(start, seen) != std::string::npos; });
  };
  wait_for_line(R"({"database":)");
  database.server().stop();
  wait_for_line(R"({"error":)");
  database.server().start();
  wait_for_line(R"({"database":)");
  watch.signal(SIGINT);
  const Outcome outcome = watch.finish();
  EXPECT_EQ(outcome.status, 0);
  db = cluster.connect();
  std::istringstream lines(outcome.output);
  for (std::string line; std::getline(lines, line);) {
    EXPECT_EQ(text_of(db, sql("SELECT jsonb_typeof({})", Text{line})), "object");
  }
}

TEST(CommandLine, StatusNamesADatabaseWithoutTheExtension) {
  const Database plain;
  const Outcome outcome = Program({"cleave", "status", plain.conninfo(), "--watch"}).finish();
  EXPECT_EQ(outcome.status, 1);
  EXPECT_EQ(outcome.output, "");
  EXPECT_THAT(outcome.errors, HasSubstr(plain.name() + "\" does not have the cleave extension"));
}

TEST(CommandLine, EveryCommandHasHelpWithAnExample) {
  const std::string help = output_of({"cleave", "--help"});
  std::istringstream lines(help.substr(help.find("Commands:\n")));
  std::vector<std::string> names;
  for (std::string line; std::getline(lines, line) && !line.empty();) {
    if (line.find_first_not_of(' ') == 2) names.push_back(line.substr(2, line.find(' ', 2) - 2));
  }
  EXPECT_THAT(names, testing::IsSupersetOf({"status", "stream"}));
  for (const std::string& name : names) {
    EXPECT_THAT(output_of({"cleave", name, "--help"}), HasSubstr("Examples:\n  cleave " + name));
  }
}

}  // namespace
}  // namespace cleave::test
