#include "extension/queue/store.h"

#include "extension/pg/function.h"
#include "extension/pg/scope.h"
#include "extension/pg/spi.h"
#include "extension/pg/version.h"
#include "extension/queue/append.h"

extern "C" {
#include "catalog/pg_type.h"
#include "executor/spi.h"
#include "utils/snapmgr.h"
}

namespace cleave::extension {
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

  std::vector<QueuedBatch> run(std::vector<Datum> values, Snapshot snapshot = nullptr) const {
    const ActAs superuser = ActAs::superuser();
    pg_call([&] {
      SPI_connect();
      PushActiveSnapshot(snapshot != nullptr ? snapshot : GetLatestSnapshot());
      SPI_execute_snapshot(plan_, values.data(), nullptr, GetActiveSnapshot(), InvalidSnapshot,
                           /*read_only=*/snapshot != nullptr, true, 0);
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

Sql is_batch(Lane lane, BatchId batch) { return sql("{} AND batch_id = {}", is_in(lane), batch); }

void delete_where(const Sql& condition) {
  catalog_session().execute(
      sql("WITH gone AS (DELETE FROM cleave_internal.batch WHERE {} RETURNING *) {}", condition,
          add_to_totals(summed(totals_of(sql("gone"), -1, number_of(MyProc))))));
}

Error no_broken_batch(BatchId batch) {
  return Error(sqlstate::kUndefinedObject, "there is no broken batch {}", batch.value())
      .with_hint("The view cleave.broken_batches lists them.");
}

}  // namespace

Sql is_in(Lane lane) { return sql("node_id = {} AND table_name = {}::oid", lane.node, lane.table); }

std::vector<QueuedBatch> take_batches(Lane lane, int most) {
  static const KeptPlan take(
      sql(R"(WITH head AS (SELECT batch_id, sum(bytes) OVER (ORDER BY batch_id) - bytes AS before FROM (
                      SELECT batch_id, bytes FROM cleave_internal.batch
                      WHERE node_id = $1 AND table_name = $2 AND error IS NULL
                      ORDER BY batch_id LIMIT $3) oldest),
                  taken AS (DELETE FROM cleave_internal.batch WHERE node_id = $1 AND table_name = $2
                            AND batch_id = ANY (ARRAY(SELECT batch_id FROM head WHERE before < {})) RETURNING *),
                  counted AS ({})
             SELECT {} FROM taken ORDER BY batch_id)",
          kMostBytesTaken, add_to_totals(summed(totals_of(sql("taken"), -1, number_of(MyProc)))),
          batch_columns()),
      {INT4OID, OIDOID, INT4OID});
  return take.run({Int32GetDatum(lane.node.value()), lane.table, Int32GetDatum(most)});
}

std::optional<BatchId> oldest_batch(Lane lane) {
  return catalog_session()
      .row(sql("SELECT min(batch_id) FROM cleave_internal.batch WHERE {} AND error IS NULL",
               is_in(lane)))
      .maybe<BatchId>(0);
}

QueuedBatch read_batch(Lane lane, BatchId batch) {
  static const KeptPlan read(sql("SELECT {} FROM cleave_internal.batch"
                                 " WHERE (node_id, table_name, batch_id) = ($1, $2, $3)",
                                 batch_columns()),
                             {INT4OID, OIDOID, INT8OID});
  return read.run({Int32GetDatum(lane.node.value()), lane.table, Int64GetDatum(batch.value())})
      .at(0);
}

void visit_batches_in_snapshot(Lane lane, const std::function<void(const QueuedBatch&)>& visit) {
  static const KeptPlan read(
      sql("SELECT {} FROM cleave_internal.batch WHERE (node_id, table_name) = ($1, $2)"
          " AND batch_id > $3 ORDER BY batch_id LIMIT 16",
          batch_columns()),
      {INT4OID, OIDOID, INT8OID});
  for (BatchId last;;) {
    const std::vector<QueuedBatch> batches =
        read.run({Int32GetDatum(lane.node.value()), lane.table, Int64GetDatum(last.value())},
                 GetActiveSnapshot());
    if (batches.empty()) return;
    std::ranges::for_each(batches, visit);
    last = batches.back().id;
  }
}

void set_batch_error(Lane lane, BatchId batch, const std::optional<Text>& error) {
  const int more_broken = error ? 1 : -1;
  catalog_session().execute(
      sql("WITH changed AS (UPDATE cleave_internal.batch SET error = {}"
          " WHERE {} AND (error IS NULL) = {} RETURNING *) {}",
          error, is_batch(lane, batch), error.has_value(),
          add_to_totals(
              sql("SELECT table_name, node_id, {}, {}, {} * rows, {} * bytes, {} FROM changed",
                  number_of(MyProc), -more_broken, -more_broken, -more_broken, more_broken))));
}

// The totals count neither the rows nor the bytes of a broken batch.
void rewrite_batch(Lane lane, const QueuedBatch& batch) {
  static const KeptPlan rewrite(
      sql("UPDATE cleave_internal.batch SET (format, columns, checksum, body, bytes) ="
          " ($4, $5, $6, $7, length($7)) WHERE (node_id, table_name, batch_id) = ($1, $2, $3)"),
      {INT4OID, OIDOID, INT8OID, INT4OID, TEXTARRAYOID, INT8OID, BYTEAOID});
  rewrite.run({Int32GetDatum(lane.node.value()), lane.table, Int64GetDatum(batch.id.value()),
               Int32GetDatum(batch.format), stored_columns_of(batch.header),
               Int64GetDatum(batch.checksum()), text_datum(batch.body)});
}

void delete_batch(Lane lane, BatchId batch) { delete_where(is_batch(lane, batch)); }

void delete_batches(Lane lane) { delete_where(is_in(lane)); }

void forget_queue_of(Oid table) {
  catalog_session().execute(sql(
      R"(WITH totals AS (DELETE FROM cleave_internal.queue_total WHERE table_name = {}::oid RETURNING node_id),
              faults AS (DELETE FROM cleave_internal.queue_fault WHERE table_name = {}::oid)
         DELETE FROM cleave_internal.batch
         WHERE node_id = ANY (ARRAY(SELECT DISTINCT node_id FROM totals)) AND table_name = {}::oid)",
      table, table, table));
}

Lane lane_of_broken_batch(BatchId batch) {
  for (const Row& row :
       catalog_session().query(sql("SELECT node_id, table_name::oid FROM cleave_internal.batch"
                                   " WHERE batch_id = {} AND error IS NOT NULL",
                                   batch))) {
    return {row.get<NodeId>(0), row.get<Oid>(1)};
  }
  throw no_broken_batch(batch);
}

QueuedBatch lock_broken_batch(Lane lane, BatchId batch) {
  if (catalog_session()
          .query(sql("SELECT FROM cleave_internal.batch WHERE {} AND error IS NOT NULL FOR UPDATE",
                     is_batch(lane, batch)))
          .empty())
    throw no_broken_batch(batch);
  return read_batch(lane, batch);
}

std::vector<BatchId> lock_broken_batches(Lane lane) {
  return catalog_session().values<BatchId>(
      sql("SELECT batch_id FROM cleave_internal.batch WHERE {} AND error IS NOT NULL"
          " ORDER BY 1 FOR UPDATE",
          is_in(lane)));
}

std::vector<Lane> lanes_with(Batches batches) {
  std::vector<Lane> lanes;
  for (const Row& row : catalog_session().query(sql(
           R"(SELECT node_id, table_name::oid
              FROM cleave_internal.queue_total LEFT JOIN cleave_internal.queue_fault USING (node_id, table_name)
              GROUP BY node_id, table_name HAVING sum(batches) > 0 OR {} AND sum(broken_batches) > 0
              ORDER BY count(error_count) > 0, 2, 1)",
           batches == Batches::any))) {
    lanes.push_back({row.get<NodeId>(0), row.get<Oid>(1)});
  }
  return lanes;
}

std::int64_t record_fault(Lane lane, SqlState state, const Text& message) {
  return catalog_session().value<std::int64_t>(sql(
      R"(INSERT INTO cleave_internal.queue_fault AS f VALUES ({}, 1, {}, {}, {}::oid, clock_timestamp())
         ON CONFLICT (node_id, table_name) DO UPDATE SET (error_count, error_code, last_error, failed_at)
             = (f.error_count + 1, excluded.error_code, excluded.last_error, excluded.failed_at)
         RETURNING error_count)",
      lane.node, Text{std::string{state.text()}}, message, lane.table));
}

void forget_fault(Lane lane) {
  catalog_session().execute(sql("DELETE FROM cleave_internal.queue_fault WHERE {}", is_in(lane)));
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

}  // namespace cleave::extension
