// Whether the memory of a job's processes grows with a transaction or with the size of a row.

#include "bench/orders_database.h"
#include "bench/scenarios.h"
#include "support/job_memory.h"

namespace cleave::test {
namespace {

constexpr Target kMemoryTarget{.limit = 256};

// The peaks of a job on orders, during which one transaction inserts `inserted` more rows.
MemoryPeaks peaks_of_job(const Server& server, std::int64_t rows, std::int64_t inserted,
                         int note_bytes) {
  const pq::Address address = new_orders_database(server, 0);
  pq::Connection db(address);
  const auto insert = [&](std::int64_t first, std::int64_t count) {
    db.execute(
        sql("INSERT INTO orders SELECT id, id % 50000, 1, repeat(md5(id::text), {})"
            " FROM generate_series({}, {}) id",
            note_bytes / 32, first, first + count - 1));
  };
  // Uncompressed, so that a row is as large in the WAL and in a batch as it seems.
  db.execute(sql("ALTER TABLE orders ALTER note SET STORAGE EXTERNAL"));
  insert(0, rows);
  JobMemory memory(address);
  const auto job =
      db.value<JobId>(sql("SELECT create_distributed_table_concurrently('orders', 'id', "
                          "shard_count => 8, wait => false, cutover => 'manual')"));
  db.execute(sql("SELECT cleave.wait({})", job));
  insert(rows, inserted);
  db.execute(sql("SELECT cleave.cutover({})", job));
  const auto state = db.value<std::string>(sql("SELECT cleave.wait({})", job));
  const MemoryPeaks peaks = memory.stop();

  const auto found = db.value<std::int64_t>(sql("SELECT count(*) FROM orders"));
  if (state != "done" || found != rows + inserted) {
    throw Error(sqlstate::kDataCorrupted, "the job is {}, with {} rows of {}", state, found,
                rows + inserted);
  }
  return peaks;
}

}  // namespace

std::vector<Figure> job_memory(const Server& server, const LoadOptions& load) {
  const std::int64_t rows = load.rows / 10;
  const MemoryPeaks small = peaks_of_job(server, rows, 0, 32);
  std::vector<Figure> figures;
  const auto add = [&](const std::string& work, const MemoryPeaks& peaks) {
    for (const auto& [process, peak] : {std::pair{"driver", &MemoryPeaks::driver},
                                        {"decoder", &MemoryPeaks::decoder},
                                        {"backend", &MemoryPeaks::backend}}) {
      figures.push_back({fmt::format("{}: {} private memory", work, process), "MB", peaks.*peak,
                         "small rows, no writes", small.*peak, kMemoryTarget});
    }
  };
  add(fmt::format("{}-row transaction", 5 * load.rows),
      peaks_of_job(server, rows, 5 * load.rows, 32));
  const std::int64_t wide = 1 + load.rows / 25'000;
  add(fmt::format("{} rows of 10 MB", 2 * wide), peaks_of_job(server, wide, wide, 10 << 20));
  return figures;
}

}  // namespace cleave::test
