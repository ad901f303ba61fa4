#include "driver/verify.h"

#include "core/job/comparison.h"
#include "core/job/errors.h"
#include "driver/extents.h"
#include "driver/pool.h"
#include "driver/snapshots.h"

namespace cleave::driver {
namespace {

constexpr std::uint64_t kChunkBytes = std::uint64_t{32} << 20U;

using Comparisons = std::map<RelationId, job::Comparison>;

// The targets need no snapshot: nothing is applied to them meanwhile.
class Verification {
 public:
  Verification(Run& run, const Snapshots& snapshots)
      : run_(&run),
        snapshots_(&snapshots),
        sources_(measure_sources(run)),
        targets_(measure_targets(run)),
        pool_(run) {}

  Comparisons run() {
    Comparisons all;
    for (const auto& [source, place] : sources_.places) {
      const RelationId table = place.table;
      if (all.contains(table)) continue;
      all[table] = job::compare([&](const job::Focus& focus) {
        job::Digests digests;
        read(sources_, table, focus, digests.sources);
        read(targets_, table, focus, digests.targets);
        pool_.finish();
        return digests;
      });
    }
    return all;
  }

 private:
  void read(const Extents& side, RelationId table, const job::Focus& focus, job::Digest& digest) {
    std::vector<job::SourceExtent> sizes = side.sizes;
    std::erase_if(sizes,
                  [&](const auto& each) { return side.places.at(each.relation).table != table; });
    std::vector<std::int64_t> prefixes;
    prefixes.reserve(focus.prefixes.size());
    for (const job::HashPrefix prefix : focus.prefixes)
      prefixes.push_back(static_cast<std::int64_t>(prefix.value()));
    for (job::ChunkQueue chunks(sizes); !chunks.empty();) {
      const job::Chunk chunk = chunks.next(kChunkBytes);
      const Sql query =
          sql("SELECT * FROM cleave_internal.digest({}, {}, {}, {}, ARRAY[{}], {})", chunk.relation,
              chunk.first_block, chunk.blocks, focus.known_bits, prefixes, focus.bits);
      pool_.start(&side == &sources_
                      ? snapshots_->reading(side.places.at(chunk.relation).node, query)
                      : query,
                  [this, &digest](const Rows& rows) {
                    for (const Row& row : rows) {
                      digest[row.get<job::HashPrefix>(0)].add(
                          {row.get<std::int64_t>(1), row.get<std::uint64_t>(2), row.get<ShardId>(3),
                           row.get<std::string>(4)});
                    }
                    run_->note_routine();
                  });
    }
  }

  Run* run_;
  const Snapshots* snapshots_;
  Extents sources_;
  Extents targets_;
  Pool pool_;
};

void record(Run& run, job::Moment began_at, const Comparisons& comparisons,
            const std::optional<Text>& obstacle) {
  std::int64_t rows = 0;
  std::vector<Sql> found;
  for (const auto& [table, comparison] : comparisons) {
    rows += comparison.source_rows;
    for (const job::Difference& each : comparison.differences) {
      found.push_back(sql("({}, {}, {}, {}, {})", run.job(), table, each.shard, Text{each.key},
                          Text{std::string{job::name_of(each.problem)}}));
    }
    if (comparison.cut_short)
      found.push_back(sql("({}, {}, NULL, NULL, 'more')", run.job(), table));
  }
  // An obstacle leaves known differences known.
  const Sql result = obstacle ? sql("coalesce(rows_verified, 0), coalesce(differences, 0)")
                              : sql("{}, {}", rows, found.size());
  run.home().execute(sql(
      R"(WITH old AS (DELETE FROM cleave_internal.job_difference WHERE job_id = {} AND {}) {}
         UPDATE cleave_internal.job SET (verified_at, verify_error, rows_verified, differences)
             = (to_timestamp(0) + {} * interval '1 microsecond', {}, {}) WHERE job_id = {})",
      run.job(), !obstacle,
      found.empty() ? Sql{}
                    : sql(", new AS (INSERT INTO cleave_internal.job_difference VALUES {})", found),
      began_at.time_since_epoch().count(), obstacle, result, run.job()));
  run.reread_verdict();
}

// What keeps a verification from its result is no reason for the job to fail.
std::optional<Text> obstacle_to(const std::function<void()>& work) {
  try {
    work();
    return std::nullopt;
  } catch (const Error& error) {
    if ((may_pass(error.state()) && error.state() != sqlstate::kTooManyConnections &&
         error.message().find("max_wal_senders") == std::string::npos) ||
        error.state() == sqlstate::kSlotLost || error.state() == sqlstate::kDiskFull)
      throw;
    return Text{error.message()};
  }
}

// False when a source was truncated meanwhile.
bool try_to_verify(Run& run, CatchUp& catch_up) {
  const job::Moment began_at =
      std::max(job::this_moment(), run.open_question().value_or(job::Moment{}));
  // A new slot waits for every open transaction, so no batch may be one.
  catch_up.round();
  const std::map<RelationId, job::FileId> files = files_of_sources(run);
  Snapshots snapshots;
  Comparisons comparisons;
  std::optional<Text> obstacle = obstacle_to([&] { snapshots = Snapshots::current(run); });
  if (!obstacle) {
    catch_up.stop_at(snapshots.positions());
    // A batch that is committed here may still be only prepared on a worker.
    for (const NodeId node : run.nodes()) {
      if (node == kCoordinator) continue;
      run.connect(node).execute(sql("SELECT cleave_internal.await_batches({})", run.job()));
    }
    run.reach(job::FaultPoint::verifying);
    obstacle = obstacle_to(
        [&] { snapshots.lend_to([&] { comparisons = Verification(run, snapshots).run(); }); });
  }
  if (files != files_of_sources(run)) return false;
  record(run, began_at, comparisons, obstacle);
  return true;
}

void verify(Run& run, CatchUp& catch_up) {
  while (!try_to_verify(run, catch_up)) run.log("verifies again, because a table was truncated");
}

}  // namespace

void verify_if_asked(Run& run, CatchUp& catch_up) {
  if (run.open_question()) verify(run, catch_up);
}

void require_clean_verdict(Run& run, CatchUp& catch_up) {
  if (!run.settings().verify_before_cutover && (!run.verdict() || run.verdict()->differences == 0))
    return;
  verify(run, catch_up);
  const job::Verdict verdict = run.verdict().value();
  if (verdict.obstacle) {
    throw Error(sqlstate::kWrongState, "cannot verify the new shards: {}", *verdict.obstacle);
  }
  if (verdict.differences == 0) return;
  throw Error(sqlstate::kDataCorrupted, "the new shards differ from their sources")
      .with_detail(
          "{}.", run.home().value<std::string>(sql(
                     "SELECT format('In %s, the row %s is %s', table_name, key, problem)"
                     " FROM cleave_internal.job_difference WHERE job_id = {} ORDER BY key LIMIT 1",
                     run.job())))
      .with_hint("The table is unharmed. cleave.verify({}) lists the keys.", run.job().value());
}

}  // namespace cleave::driver
