#include "server/queue/store.h"

#include "server/bridge/function.h"
#include "server/bridge/scope.h"
#include "server/bridge/spi.h"
#include "server/bridge/version.h"

extern "C" {
#include "catalog/pg_type.h"
#include "executor/spi.h"
#include "utils/snapmgr.h"
}

namespace cleave::server {
namespace {

constexpr int kMostBytesTaken = 4 << 20;
// No backend has this id.
constexpr int kCorrectionLane = -1;

// `changes` gives table_name, node_id, lane and the four differences.
Sql add_to_totals(const Sql& changes) {
  return sql(R"(INSERT INTO cleave_internal.queue_total AS t {}
      ON CONFLICT (table_name, node_id, lane) DO UPDATE SET
          batches = t.batches + excluded.batches, rows = t.rows + excluded.rows, bytes = t.bytes + excluded.bytes,
          broken_batches = t.broken_batches + excluded.broken_batches)",
             changes);
}

// Those of adding the batches in `source`, times the sign.
Sql totals_of(const Sql& source, int sign, int lane) {
  return sql(R"(SELECT table_name, node_id, {} AS lane, {} * (error IS NULL)::int AS batches,
                       {} * (error IS NULL)::int * rows AS rows, {} * (error IS NULL)::int * bytes AS bytes,
                       {} * (error IS NOT NULL)::int AS broken FROM {})",
             lane, sign, sign, sign, sign, source);
}

Sql summed(const Sql& totals) {
  return sql(
      "SELECT table_name, node_id, lane, sum(batches) batches, sum(rows) rows, sum(bytes) bytes,"
      " sum(broken) broken FROM ({}) each GROUP BY 1, 2, 3",
      totals);
}

Sql batch_columns() {
  return sql(
      "batch_id, format, table_name, inserted_by, search_path, columns, rows, checksum, body,"
      " drawn_shard");
}

QueuedBatch batch_from(HeapTuple row, TupleDesc columns) {
  const auto at = [&](int number) {
    bool is_null = false;
    return pg_call(SPI_getbinval, row, columns, number, &is_null);
  };
  QueuedBatch batch{
      {DatumGetObjectId(at(3)), DatumGetObjectId(at(4)), std::string{Call::bytes_of(at(5))}, {}},
      std::string{Call::bytes_of(at(9))},
      DatumGetInt32(at(7)),
      DatumGetObjectId(at(10)),
      BatchId{DatumGetInt64(at(1))},
      DatumGetInt32(at(2)),
      static_cast<std::uint32_t>(DatumGetInt64(at(8)))};
  const std::vector<Datum> parts = Call::elements_of(at(6));
  for (std::size_t part = 0; part + 2 < parts.size(); part += 3) {
    AttrNumber number = 0;
    const std::string_view digits = Call::bytes_of(parts[part]);
    std::from_chars(digits.begin(), digits.end(), number);
    batch.header.columns.push_back({number, std::string{Call::bytes_of(parts[part + 1])},
                                    std::string{Call::bytes_of(parts[part + 2])}});
  }
  return batch;
}

// Keeps its plan, and takes and gives bodies as they are.
class KeptPlan {
 public:
  KeptPlan(const Sql& statement, std::vector<Oid> types) {
    const ActAs superuser = ActAs::superuser();
    pg_call([&] {
      SPI_connect();
      plan_ = SPI_prepare_cursor(statement.text().c_str(), std::ssize(types), types.data(),
                                 CURSOR_OPT_GENERIC_PLAN);
      SPI_keepplan(plan_);
      SPI_finish();
    });
  }

  std::vector<QueuedBatch> run(std::vector<Datum> values) const {
    const ActAs superuser = ActAs::superuser();
    pg_call([&] {
      SPI_connect();
      PushActiveSnapshot(GetLatestSnapshot());
      SPI_execute_snapshot(plan_, values.data(), nullptr, GetActiveSnapshot(), InvalidSnapshot,
                           false, true, 0);
    });
    std::vector<QueuedBatch> batches;
    for (std::uint64_t row = 0; SPI_tuptable != nullptr && row < SPI_tuptable->numvals; ++row) {
      batches.push_back(batch_from(SPI_tuptable->vals[row], SPI_tuptable->tupdesc));
    }
    pg_call(PopActiveSnapshot);
    pg_call(SPI_finish);
    return batches;
  }

 private:
  SPIPlanPtr plan_ = nullptr;
};

Sql is_batch(NodeId node, BatchId batch) {
  return sql("(node_id, batch_id) = ({}, {})", node, batch);
}

}  // namespace

std::vector<QueuedBatch> take_batches(NodeId node, int most) {
  static const KeptPlan take(
      sql(R"(WITH head AS (SELECT batch_id, sum(bytes) OVER (ORDER BY batch_id) - bytes AS before FROM (
                      SELECT batch_id, bytes FROM cleave_internal.batch WHERE node_id = $1 AND error IS NULL
                      ORDER BY batch_id LIMIT $2) oldest),
                  taken AS (DELETE FROM cleave_internal.batch WHERE node_id = $1
                            AND batch_id = ANY (ARRAY(SELECT batch_id FROM head WHERE before < {})) RETURNING *),
                  counted AS ({})
             SELECT {} FROM taken ORDER BY batch_id)",
          kMostBytesTaken, add_to_totals(summed(totals_of(sql("taken"), -1, number_of(MyProc)))),
          batch_columns()),
      {INT4OID, INT4OID});
  return take.run({Int32GetDatum(node.value()), Int32GetDatum(most)});
}

void set_batch_error(NodeId node, BatchId batch, const std::optional<Text>& error) {
  catalog_session().execute(sql(
      "WITH before AS (SELECT * FROM cleave_internal.batch WHERE {}),"
      " after AS (UPDATE cleave_internal.batch SET error = {} WHERE {} RETURNING *) {}",
      is_batch(node, batch), error, is_batch(node, batch),
      add_to_totals(summed(sql("{} UNION ALL {}", totals_of(sql("before"), -1, number_of(MyProc)),
                               totals_of(sql("after"), 1, number_of(MyProc)))))));
}

void delete_batch(NodeId node, BatchId batch) {
  catalog_session().execute(
      sql("WITH gone AS (DELETE FROM cleave_internal.batch WHERE {} RETURNING *) {}",
          is_batch(node, batch), add_to_totals(totals_of(sql("gone"), -1, number_of(MyProc)))));
}

std::pair<NodeId, QueuedBatch> lock_broken_batch(BatchId batch) {
  static const KeptPlan read(
      sql("SELECT {} FROM cleave_internal.batch WHERE (node_id, batch_id) = ($1, $2)",
          batch_columns()),
      {INT4OID, INT8OID});
  for (const NodeId node :
       catalog_session().values<NodeId>(sql("SELECT node_id FROM cleave_internal.batch WHERE "
                                            "batch_id = {} AND error IS NOT NULL FOR UPDATE",
                                            batch))) {
    return {node, read.run({Int32GetDatum(node.value()), Int64GetDatum(batch.value())}).at(0)};
  }
  throw Error(sqlstate::kUndefinedObject, "there is no broken batch {}", batch.value())
      .with_hint("The view cleave.broken_batches lists them.");
}

std::int64_t pending_bytes(Oid table) {
  return catalog_session().value<std::int64_t>(sql(
      "SELECT coalesce(sum(bytes), 0) FROM cleave_internal.queue_total WHERE table_name = {}::oid",
      table));
}

std::vector<NodeId> nodes_with_batches() {
  return catalog_session().values<NodeId>(
      sql("SELECT node_id FROM cleave_internal.queue_total GROUP BY 1 HAVING sum(batches) > 0"));
}

// One snapshot sees the batches and the totals alike, so sessions can go on inserting.
void recount_queue() {
  const Sql kept =
      sql("SELECT table_name, node_id, {}, -batches, -rows, -bytes, -broken_batches FROM "
          "cleave_internal.queue_total",
          kCorrectionLane);
  for (const Row& row : catalog_session().query(
           sql("WITH wrong AS (SELECT * FROM ({}) sums WHERE (batches, rows, bytes, broken) <> (0, "
               "0, 0, 0)),"
               " mended AS ({}) SELECT table_name, node_id, batches, bytes FROM wrong",
               summed(sql("{} UNION ALL {}",
                          totals_of(sql("cleave_internal.batch"), 1, kCorrectionLane), kept)),
               add_to_totals(sql("TABLE wrong"))))) {
    report(LOG,
           fmt::format("cleave has recounted the insert queue of {} for node {}",
                       row.get<std::string>(0), row.get<int>(1)),
           fmt::format("Its totals were off by {} batches and {} bytes.", row.get<std::string>(2),
                       row.get<std::string>(3)));
  }
}

}  // namespace cleave::server
