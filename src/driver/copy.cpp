#include <algorithm>
#include <random>

#include "core/job/errors.h"
#include "driver/extents.h"
#include "driver/pool.h"
#include "driver/snapshots.h"
#include "driver/steps.h"
#include "driver/timelines.h"

namespace cleave::driver {
namespace {

// A chunk holds a lock that TRUNCATE waits for, so it should be over quickly.
constexpr std::uint64_t kChunkBytes = std::uint64_t{4} << 20U;
constexpr std::uint64_t kThrottledChunksPerSecond = 20;
constexpr Milliseconds kPacingStep{100};
constexpr int kMostInjectedFaultsInARow = 200;

void start_afresh(Run& run) {
  run.record().start_over();
  record_timelines(run);
  run.reread_verdict();
  discard_scratch(run);
  run.progress() = {};
  pq::Connection connection = run.connect();
  connection.execute(sql("SELECT cleave_internal.prepare({})", run.job()));
  run.reach(job::FaultPoint::sources_prepared);
  while (connection.value<bool>(sql("SELECT cleave_internal.create_targets({})", run.job()))) {
  }
  run.reach(job::FaultPoint::targets_created);
  connection.execute(sql("SELECT cleave_internal.wait_for_writers({})", run.job()));
  keep_snapshots(run);
}

// Neighbours are joined, because a large table has millions.
std::vector<job::Chunk> finished_chunks(Run& run) {
  std::vector<job::Chunk> chunks;
  for (const Row& row : run.home().query(sql(
           R"(SELECT source, lower(blocks), upper(blocks) - lower(blocks) FROM (
                SELECT source, unnest(range_agg(int8range(first_block, first_block + blocks)))
                FROM cleave_internal.job_chunk WHERE job_id = {} GROUP BY 1) AS joined (source, blocks))",
           run.job()))) {
    chunks.push_back(
        {row.get<RelationId>(0), {}, row.get<std::uint32_t>(1), row.get<std::uint32_t>(2), 0});
  }
  return chunks;
}

class Copy {
 public:
  Copy(Run& run, const Snapshots& snapshots)
      : run_(&run),
        snapshots_(&snapshots),
        sources_(measure_sources(run)),
        chunks_(sources_.sizes, finished_chunks(run)),
        pool_(run) {}

  void run() {
    require_same_files();
    job::Progress& progress = run_->progress();
    progress.rows_copied = run_->home().value<std::int64_t>(
        sql("SELECT coalesce(sum(rows), 0) FROM cleave_internal.job_chunk WHERE job_id = {}",
            run_->job()));
    progress.rows_total = std::max(sources_.estimated_rows, progress.rows_copied);
    while (!chunks_.empty()) {
      const Settings settings = run_->settings();
      const std::optional<std::uint64_t> rate = settings.copy_bytes_per_second;
      const job::Chunk chunk = chunks_.next(
          rate ? std::min(kChunkBytes, *rate / kThrottledChunksPerSecond) : kChunkBytes);
      start(chunk, std::bernoulli_distribution(settings.copy_fault_probability)(dice_));
      pace(chunk);
      if (chunks_.empty()) pool_.finish();
    }
    progress.rows_total = progress.rows_copied;
  }

 private:
  // A truncated source may have no blocks left in which a chunk would notice.
  void require_same_files() const {
    const std::map<RelationId, job::FileId> files = files_of_sources(*run_);
    for (const job::SourceExtent& source : sources_.sizes) {
      if (files.at(source.relation) == source.file) continue;
      throw Error(sqlstate::kStartOver, "a table was truncated or rewritten during the copy");
    }
  }

  void start(const job::Chunk& chunk, bool to_fail) {
    const Sql copy = sql("SELECT cleave_internal.copy_chunk({}, {}, {}, {}, {})", chunk.relation,
                         chunk.file, chunk.first_block, chunk.blocks, to_fail);
    pool_.start(
        snapshots_->reading(sources_.places.at(chunk.relation).node, copy),
        [this](const Rows& result) {
          job::Progress& progress = run_->progress();
          progress.rows_copied += result.at(0).get<std::int64_t>(0);
          progress.rows_total = std::max(progress.rows_total.value_or(0), progress.rows_copied);
          injected_in_a_row_ = 0;
          run_->note_advance();
        },
        [this, chunk](const Error& error) {
          if (error.state() != sqlstate::kInjectedFault ||
              ++injected_in_a_row_ > kMostInjectedFaultsInARow)
            return false;
          chunks_.put_back(chunk);
          return true;
        });
  }

  // The rate may change during the wait.
  void pace(const job::Chunk& chunk) {
    const Deadline started = Clock::now();
    while (const std::optional<std::uint64_t> rate = run_->settings().copy_bytes_per_second) {
      const Deadline end =
          started + std::chrono::microseconds{chunk.estimated_bytes * 1'000'000 / *rate};
      if (Clock::now() >= end) return;
      pool_.idle_until(std::min(end, after(kPacingStep)));
    }
  }

  Run* run_;
  const Snapshots* snapshots_;
  Extents sources_;
  job::ChunkQueue chunks_;
  Pool pool_;
  std::mt19937 dice_{std::random_device{}()};
  int injected_in_a_row_ = 0;
};

}  // namespace

void copy_rows(Run& run) {
  std::optional<Snapshots> snapshots = Snapshots::kept(run);
  if (!snapshots) {
    start_afresh(run);
    snapshots = Snapshots::kept(run);
  }
  run.rely_on_slots();
  if (snapshots) snapshots->lend_to([&] { Copy(run, *snapshots).run(); });
  run.reach(job::FaultPoint::rows_copied);
}

}  // namespace cleave::driver
