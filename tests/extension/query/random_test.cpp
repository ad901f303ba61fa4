// Tables that are distributed randomly, on two workers and on none.

#include <gmock/gmock.h>

#include "extension/capture/cluster_slots.h"
#include "extension/reshard/inspection.h"
#include "support/cluster.h"
#include "support/process.h"
#include "support/sandbox.h"
#include "support/write_load.h"

namespace cleave::test {
namespace {

using testing::HasSubstr;

class RandomTables : public ClusterTest, public testing::WithParamInterface<int> {
 protected:
  RandomTables() : ClusterTest({.workers = GetParam()}) {
    for (const Identifier& table : {kTable, kOracle}) {
      db.execute(sql("CREATE TABLE {} (body json, batch int, n int)", table));
    }
  }

  void distribute() {
    db.execute(sql("SELECT create_distributed_table('t', NULL, 'random', shard_count => 4)"));
  }

  void expect_same(const std::function<Sql(const Identifier&)>& statement) {
    EXPECT_EQ(sorted_text_of(db, statement(kTable)), sorted_text_of(db, statement(kOracle)))
        << statement(kTable).text();
  }

  // Each batch by a statement of its own.
  void insert_batches(int first, int last) {
    expect_same([&](const Identifier& table) {
      return sql(R"(DO $$ BEGIN FOR b IN {}..{} LOOP
                      INSERT INTO {} SELECT to_json(g), b, g FROM generate_series(1, 3) g;
                    END LOOP; END $$)",
                 first, last, table);
    });
  }

  std::string placed_rows(Session& session) {
    return sorted_text_of(session, sql("SELECT tableoid::regclass, * FROM t"));
  }

  const Identifier kTable{"t"};
  const Identifier kOracle{"oracle"};
};

TEST_P(RandomTables, TakeEachStatementWholeAndActAsPlainOnes) {
  insert_batches(-20, -1);
  db.execute(sql("BEGIN"));
  distribute();
  db.execute(sql("COMMIT"));
  EXPECT_EQ(text_of(db, sql("SELECT distribution_type, distribution_column FROM cleave.tables")),
            "random|NULL");
  insert_batches(1, 100);
  db.execute(sql(R"(CREATE FUNCTION bump() RETURNS trigger LANGUAGE plpgsql
                    AS 'BEGIN NEW.n := NEW.n + 1; RETURN NEW; END')"));
  for (const Identifier& table : {kTable, kOracle}) {
    db.execute(
        sql("CREATE TRIGGER b BEFORE INSERT ON {} FOR EACH ROW EXECUTE FUNCTION bump()", table));
    db.execute(sql("COPY {} (batch, n) FROM PROGRAM 'seq -f 101,%g 50' (FORMAT csv)", table));
    db.execute(sql(R"(WITH added AS (INSERT INTO {} SELECT NULL, 102, generate_series(1, 50)
                                     RETURNING n) SELECT FROM added LIMIT 1)",
                   table));
    db.execute(sql("DROP TRIGGER b ON {}", table));
  }
  const Sql spread = sql(R"(SELECT count(DISTINCT tableoid), count(DISTINCT (batch, tableoid))
                            FROM t WHERE batch > 0)");
  EXPECT_EQ(text_of(db, spread), "4|102");

  for (const bool routing : {true, false}) {
    db.execute(sql("SET cleave.enable_routing = {}", routing));
    expect_same([](auto& t) { return sql("UPDATE {} SET n = n + batch % 2 RETURNING *", t); });
    expect_same([](auto& t) { return sql("DELETE FROM {} WHERE n = 3 RETURNING *", t); });
    expect_same([](auto& t) { return sql("SELECT n, count(*) FROM {} GROUP BY n", t); });
    expect_same([](auto& t) { return sql("SELECT count(*) FROM {} a JOIN {} b USING (n)", t, t); });
    EXPECT_EQ(text_of(db, spread), "4|102");
  }
  expect_same([](auto& t) { return sql("ALTER TABLE {} DROP body", t); });
  expect_same([](auto& t) { return sql("INSERT INTO {} VALUES (0, 1) RETURNING *", t); });
  expect_same([](auto& t) { return sql("SELECT count(*) FROM {} r GROUP BY r", t); });
  expect_same([](auto& t) {
    return sql(R"(MERGE INTO {} USING (VALUES (0), (1), (500)) v(b) ON batch = b
                  WHEN MATCHED THEN UPDATE SET n = -n WHEN NOT MATCHED THEN INSERT VALUES (b, 0))",
               t);
  });
  expect_same([](auto& t) { return sql("TABLE {}", t); });
  db.execute(sql("SELECT undistribute_table('t')"));
  expect_same([](auto& t) { return sql("TABLE {}", t); });
  EXPECT_EQ(text_of(db, sql(R"(SELECT count(*) FROM pg_depend WHERE objid = 't'::regclass
                               AND refclassid <> 'pg_namespace'::regclass)")),
            "0");
}

TEST_P(RandomTables, AreRestoredShardForShard) {
  distribute();
  insert_batches(1, 20);
  for (const char* option : {"--no-comments", "--inserts"}) {
    const Database restored;
    const std::string file = new_folder() / "dump.sql";
    output_of({"pg_dump", option, "--file", file, database.conninfo()});
    output_of({"psql", "--set=ON_ERROR_STOP=1", "--file", file, restored.conninfo()});
    pq::Connection copy = restored.connect();
    EXPECT_EQ(placed_rows(copy), placed_rows(db));
    EXPECT_EQ(text_of(copy, sql("INSERT INTO t (n) VALUES (7) RETURNING n")), "7");
    copy.execute(sql("DROP TABLE t"));
  }
}

TEST_P(RandomTables, AreCopiedIntoRandomOnes) {
  distribute();
  insert_batches(1, 20);
  output_of({"cleave", "copy", "--from", database.conninfo(), "--to", database.conninfo(),
             "--table", "t=copied"});
  EXPECT_EQ(sorted_text_of(db, sql("TABLE copied")), sorted_text_of(db, sql("TABLE oracle")));
  EXPECT_EQ(text_of(db, sql("SELECT distribution_type FROM cleave.tables")), "random\nrandom");
}

TEST_P(RandomTables, KeepRowsThatCannotBeHashed) {
  db.execute(sql("CREATE TABLE docs AS SELECT to_json(generate_series(1, 100)) AS body"));
  db.execute(sql("SELECT create_distributed_table('docs', NULL, 'random', shard_count => 4)"));
  EXPECT_EQ(text_of(db, sql("SELECT count(*), sum(body::text::int) FROM docs")), "100|5050");
}

TEST_P(RandomTables, AreReshapedUnderWrites) {
  constexpr int kRows = 2000;
  create_orders(db, kRows);
  db.execute(sql("ALTER TABLE orders DROP CONSTRAINT orders_pkey"));
  db.execute(sql("CREATE INDEX ON orders (id)"));
  db.execute(sql("SET cleave.verify_before_cutover = on"));
  WriteLoad load(database.address(), {.rows = kRows, .writers = 2, .writes_per_second = 200});
  std::vector<Sql> jobs{
      sql("create_distributed_table_concurrently('orders', NULL, 'random', shard_count => 4)")};
  if (GetParam() > 0) {
    jobs.push_back(sql("cleave.drain_node(1)"));
    jobs.push_back(sql("cleave.set_node_weight(1, 1)"));
    jobs.push_back(sql("cleave.rebalance()"));
  }
  jobs.push_back(sql("undistribute_table('orders')"));
  for (const Sql& job : jobs) {
    db.execute(sql("SELECT {}", job));
    load.wait_for_writes(50);
  }
  const LoadReport report = load.stop();
  EXPECT_EQ(report.failures, 0) << report.first_failure;
  EXPECT_EQ(load.wrong_rows(db), 0);
}

TEST_P(RandomTables, RefuseWhatNeedsAKey) {
  distribute();
  db.execute(sql("CREATE TABLE keyed (id int PRIMARY KEY)"));
  db.execute(sql("CREATE TABLE parted (LIKE t) PARTITION BY LIST (n)"));
  db.execute(sql("SELECT create_distributed_table('oracle', 'n', shard_count => 2)"));
  db.execute(sql("CREATE TABLE plain (id int)"));
  const Sql shard = sql("(SELECT min(shard_id) FROM cleave.shards)");
  const std::vector<std::pair<Sql, std::string>> refusals{
      {sql("SELECT create_distributed_table('keyed', NULL, 'random')"), "primary key"},
      {sql("SELECT create_distributed_table('parted', NULL, 'random')"), "partitions of its own"},
      {sql("SELECT create_distributed_table('plain', 'id', 'random')"), "uses no column"},
      {sql("SELECT create_distributed_table('plain', '')"), "has no column"},
      {sql("SELECT create_distributed_table('plain', NULL, 'random', 'oracle')"), "colocate"},
      {sql("SELECT create_distributed_table('plain', 'id', colocate_with => 't')"), "colocate"},
      {sql("SELECT alter_distributed_table('t', shard_count => 2)"), "randomly"},
      {sql("SELECT cleave.split_shard({}, 2)", shard), "randomly"},
      {sql("SELECT get_shard_id_for_distribution_column('t', 1)"), "randomly"},
      {sql("ALTER TABLE parted ATTACH PARTITION t FOR VALUES IN (1)"), "randomly"},
      {sql("SELECT cleave_internal.drawn_key('t', cleave_internal.no_key())"), "Only INSERT"},
      {sql("CREATE UNIQUE INDEX ON t (n)"), "UNIQUE"}};
  for (const auto& [statement, cause] : refusals) {
    EXPECT_THAT(error_of(db, statement).detail(), HasSubstr(cause)) << statement.text();
  }
}

INSTANTIATE_TEST_SUITE_P(Workers, RandomTables, testing::Values(0, 2));

using RandomTablesOnWorkers = RandomTables;

TEST_P(RandomTablesOnWorkers, FollowWeightsAndKeepTheirRowsWhenShardsMove) {
  distribute();
  const auto batches_on_first = [&](int after) {
    return db.value<int>(sql(R"(SELECT count(DISTINCT batch) FROM t JOIN cleave.shards
                                ON shard_name::regclass = t.tableoid
                                WHERE node_id = 1 AND batch > {})",
                             after));
  };
  db.execute(sql("SELECT cleave.set_node_weight(1, 4)"));
  insert_batches(1, 500);
  // Six standard deviations.
  EXPECT_NEAR(batches_on_first(0), 400, 54);
  db.execute(sql("SELECT cleave.set_node_weight(1, 0)"));
  insert_batches(501, 550);
  EXPECT_EQ(batches_on_first(500), 0);

  const std::string before = placed_rows(db);
  db.execute(sql("SELECT cleave.drain_node(1)"));
  EXPECT_EQ(batches_on_first(0), 0);
  db.execute(sql("SELECT cleave.move_shard({}, 1)",
                 db.value<ShardId>(sql("SELECT min(shard_id) FROM cleave.shards"))));
  EXPECT_GT(batches_on_first(0), 0);
  EXPECT_EQ(placed_rows(db), before);
}

TEST_P(RandomTablesOnWorkers, PublishEachChangeOnce) {
  insert_batches(-5, -1);
  db.execute(sql("CREATE PUBLICATION feed FOR TABLE t"));
  std::vector<pq::Connection> nodes = cdc::connect_to_each(cluster, GetParam());
  const cdc::ClusterSlot slot(nodes, cdc::pgoutput());
  distribute();
  insert_batches(1, 10);
  db.execute(sql("SELECT cleave.drain_node(1)"));
  insert_batches(11, 20);
  EXPECT_EQ(slot.drain().size(), 60U);
}

TEST_P(RandomTablesOnWorkers, TakeQueuedRows) {
  distribute();
  db.execute(sql("SET cleave.async_insert = on"));
  db.execute(sql("BEGIN"));
  insert_batches(1, 100);
  // This one takes more than one of the sender's rounds.
  expect_same([](auto& t) {
    return sql("INSERT INTO {} SELECT to_json(repeat('x', 1000)), 0 FROM generate_series(1, 9000)",
               t);
  });
  const std::string queued = sorted_text_of(
      db, sql("SELECT drawn_shard, sum(rows) FROM cleave_internal.batch GROUP BY 1"));
  db.execute(sql("COMMIT"));
  db.execute(sql("SELECT cleave.flush()"));
  expect_same([](auto& t) { return sql("TABLE {}", t); });
  EXPECT_EQ(text_of(db, sql("SELECT count(DISTINCT (batch, tableoid)) FROM t")), "101");
  EXPECT_EQ(sorted_text_of(db, sql("SELECT tableoid::regclass, count(*) FROM t GROUP BY 1")),
            queued);
}

INSTANTIATE_TEST_SUITE_P(Workers, RandomTablesOnWorkers, testing::Values(2));

}  // namespace
}  // namespace cleave::test
