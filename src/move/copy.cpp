#include <algorithm>

#include "job/chunks.h"
#include "move/crew.h"
#include "move/steps.h"
#include "pq/replication.h"

namespace cleave::move {
namespace {

// A chunk holds a lock that TRUNCATE waits for, so it should be over quickly.
constexpr std::uint64_t kChunkBytes = std::uint64_t{4} << 20U;
constexpr std::uint64_t kThrottledChunksPerSecond = 20;

void prepare(Run& run) {
  pq::Connection connection = run.connect();
  connection.execute(sql("SELECT cleave_internal.prepare({})", run.job()));
  while (connection.value<bool>(sql("SELECT cleave_internal.create_targets({})", run.job()))) {
  }
  connection.execute(sql("SELECT cleave_internal.wait_for_writers({})", run.job()));
}

job::ChunkQueue measure_sources(Run& run) {
  std::vector<job::SourceExtent> sources;
  std::int64_t rows = 0;
  for (const Row& row : run.connect().query(sql(
           "SELECT relation::oid, pg_relation_filenode(relation),"
           " pg_relation_size(relation) / current_setting('block_size')::int,"
           " pg_table_size(relation),"
           " CASE WHEN reltuples > 0 THEN reltuples::bigint ELSE pg_stat_get_live_tuples(oid) END"
           " FROM cleave_internal.job_source JOIN pg_class ON oid = relation"
           " WHERE job_id = {} ORDER BY source_id",
           run.job()))) {
    sources.push_back({row.get<RelationId>(0), row.get<job::FileId>(1), row.get<std::uint32_t>(2),
                       row.get<std::uint64_t>(3)});
    rows += row.get<std::int64_t>(4);
  }
  run.progress().rows_total = rows;
  return job::ChunkQueue(sources);
}

void copy_chunks(Run& run, job::ChunkQueue chunks, const Text& snapshot) {
  job::Progress& progress = run.progress();
  Crew crew(run, [&](const Rows& result) {
    progress.rows_copied += result.at(0).get<std::int64_t>(0);
    progress.rows_total = std::max(progress.rows_total.value_or(0), progress.rows_copied);
  });
  while (!chunks.empty()) {
    const std::optional<std::uint64_t> rate = run.settings().copy_bytes_per_second;
    const job::Chunk chunk =
        chunks.next(rate ? std::min(kChunkBytes, *rate / kThrottledChunksPerSecond) : kChunkBytes);
    // The statements of one query are one transaction.
    crew.start(
        sql("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; SET TRANSACTION SNAPSHOT {};"
            " SELECT cleave_internal.copy_chunk({}, {}, {}, {})",
            snapshot, chunk.relation, chunk.file, chunk.first_block, chunk.blocks));
    if (rate) {
      crew.idle_until(after(std::chrono::microseconds{chunk.estimated_bytes * 1'000'000 / *rate}));
    }
  }
  crew.finish();
  progress.rows_total = progress.rows_copied;
}

}  // namespace

void copy_rows(Run& run) {
  // An exported snapshot dies with its connection, so an earlier attempt's rows are of no use.
  discard_scratch(run);
  run.progress() = {};
  prepare(run);

  pq::Connection sender = run.connect_for_replication();
  const pq::NewSlot slot = pq::create_slot(sender, Identifier{run.slot()}, Identifier{"cleave"});
  run.record().store_position(slot.start);
  copy_chunks(run, measure_sources(run), Text{slot.snapshot});
}

}  // namespace cleave::move
