#include <algorithm>
#include <map>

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

// Where a source is, and the statement that makes a transaction read it under its slot's snapshot.
struct Origin {
  NodeId node;
  job::FileId file;
  Sql use_snapshot;
};
using Origins = std::map<RelationId, Origin>;

// A stub's file changes whenever its shard's does.
Origins list_sources(Run& run) {
  Origins origins;
  for (const Row& row :
       run.home().query(sql("SELECT known_as, node_id, pg_relation_filenode(relation) FROM "
                            "cleave_internal.job_source"
                            " WHERE job_id = {} AND relation IS NOT NULL",
                            run.job()))) {
    origins[row.get<RelationId>(0)] = {row.get<NodeId>(1), row.get<job::FileId>(2), {}};
  }
  return origins;
}

job::ChunkQueue measure_sources(Run& run, const Origins& origins) {
  std::vector<job::SourceExtent> sources;
  std::int64_t rows = 0;
  pq::Connection local = run.connect();
  for (const NodeId node : run.record().followed_nodes()) {
    for (const Row& row :
         (node == kCoordinator ? local : run.session_on(node))
             .query(sql("SELECT known_as, pg_relation_size(relation) / "
                        "current_setting('block_size')::int, pg_table_size(relation),"
                        " CASE WHEN reltuples > 0 THEN reltuples::bigint ELSE "
                        "pg_stat_get_live_tuples(oid) END"
                        " FROM cleave_internal.job_source JOIN pg_class ON oid = relation"
                        " WHERE job_id = {} AND node_id = {} ORDER BY source_id",
                        run.job(), node))) {
      const auto source = row.get<RelationId>(0);
      sources.push_back(
          {source, origins.at(source).file, row.get<std::uint32_t>(1), row.get<std::uint64_t>(2)});
      rows += row.get<std::int64_t>(3);
    }
  }
  run.progress().rows_total = rows;
  return job::ChunkQueue(sources);
}

void copy_chunks(Run& run, job::ChunkQueue chunks, const Origins& origins) {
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
        sql("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; {};"
            " SELECT cleave_internal.copy_chunk({}, {}, {}, {})",
            origins.at(chunk.relation).use_snapshot, chunk.relation, chunk.file, chunk.first_block,
            chunk.blocks));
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

  Origins origins = list_sources(run);
  std::map<NodeId, pq::Connection> senders;
  std::map<NodeId, Text> snapshots;
  for (auto& [source, origin] : origins) {
    const NodeId node = origin.node;
    if (!senders.contains(node)) {
      run.record().store_position(node, Lsn{});
      pq::Connection& sender =
          senders.emplace(node, run.connect_for_replication(node)).first->second;
      const pq::NewSlot slot =
          pq::create_slot(sender, Identifier{run.slot_on(node)}, Identifier{"cleave"});
      run.record().store_position(node, slot.start);
      snapshots[node] = {slot.snapshot};
    }
    origin.use_snapshot = node == kCoordinator ? sql("SET TRANSACTION SNAPSHOT {}", snapshots[node])
                                               : sql("SELECT cleave_internal.use_snapshot({}, {})",
                                                     node, snapshots[node]);
  }
  // What was truncated or rewritten before the snapshots is no reason to start over.
  for (const auto& [source, now] : list_sources(run)) origins.at(source).file = now.file;
  copy_chunks(run, measure_sources(run, origins), origins);
}

}  // namespace cleave::move
