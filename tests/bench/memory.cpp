// Whether the driver's memory grows with the table or with a transaction.

#include "bench/driver_memory.h"
#include "bench/orders_database.h"
#include "bench/scenarios.h"

namespace cleave::test {
namespace {

constexpr Target kMemoryTarget{.limit = 256};

// The peaks of a job on orders, during which one transaction inserts `inserted` more rows.
MemoryPeaks peaks_of_job(const Server& server, std::int64_t rows, std::int64_t inserted) {
  pq::Connection db(new_orders_database(server, rows));
  const auto job =
      db.value<JobId>(sql("SELECT create_distributed_table_concurrently('orders', 'id', "
                          "shard_count => 8, wait => false, cutover => 'manual')"));
  DriverMemory memory(db);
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

std::vector<Figure> driver_memory(const Server& server, const LoadOptions& load) {
  const std::int64_t large = 3 * load.rows;
  const MemoryPeaks empty = peaks_of_job(server, 0, 0);
  std::vector<Figure> figures;
  const auto add = [&](const std::string& when, const MemoryPeaks& peaks) {
    figures.push_back({"driver RssAnon, " + when, "MB", peaks.private_mb, "empty table",
                       empty.private_mb, kMemoryTarget});
    figures.push_back({"driver VmHWM, " + when, "MB", peaks.resident_mb, "empty table",
                       empty.resident_mb, kMemoryTarget});
  };
  add("copy", peaks_of_job(server, load.rows, 0));
  add(fmt::format("{}-row transaction", large), peaks_of_job(server, load.rows, large));
  return figures;
}

}  // namespace cleave::test
