// Whether the memory of a job's processes grows with the table or with a transaction.

#include "bench/orders_database.h"
#include "bench/scenarios.h"
#include "support/job_memory.h"

namespace cleave::test {
namespace {

constexpr Target kMemoryTarget{.limit = 256};

// The peaks of a job on orders, during which one transaction inserts `inserted` more rows.
MemoryPeaks peaks_of_job(const Server& server, std::int64_t rows, std::int64_t inserted) {
  const pq::Address address = new_orders_database(server, rows);
  pq::Connection db(address);
  JobMemory memory(address);
  const auto job =
      db.value<JobId>(sql("SELECT create_distributed_table_concurrently('orders', 'id', "
                          "shard_count => 8, wait => false, cutover => 'manual')"));
  db.execute(sql("SELECT cleave.wait({})", job));
  db.execute(sql(
      "INSERT INTO orders SELECT id, id % 50000, 1, md5(id::text) FROM generate_series({}, {}) id",
      rows, rows + inserted - 1));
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
  const std::int64_t large = 3 * load.rows;
  const MemoryPeaks small = peaks_of_job(server, load.rows, 0);
  const MemoryPeaks peaks = peaks_of_job(server, load.rows, large);
  const auto figure = [&](const char* process, double MemoryPeaks::*peak) {
    return Figure{fmt::format("{} private memory, {}-row transaction", process, large),
                  "MB",
                  peaks.*peak,
                  "job with no writes",
                  small.*peak,
                  kMemoryTarget};
  };
  return {figure("driver", &MemoryPeaks::driver), figure("decoder", &MemoryPeaks::decoder),
          figure("backend", &MemoryPeaks::backend)};
}

}  // namespace cleave::test
