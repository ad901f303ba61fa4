// The same writes, decoded from a distributed table and, on a server without cleave, a plain one.

#include <ctime>

#include "bench/scenarios.h"

namespace cleave::test {
namespace {

// Enough that reading the shards' definitions, which a client pays for once, does not count.
constexpr int kLargeTransactionRows = 100'000;
constexpr int kSingleRowTransactions = 20'000;
constexpr int kPasses = 7;

struct Workload {
  bool single_rows;
  // The table has a gap among its columns, which its shards keep.
  bool dropped_column;

  int rows() const { return single_rows ? kSingleRowTransactions : kLargeTransactionRows; }
};

// A slot that holds an insert and an update of each row.
class FilledSlot {
 public:
  FilledSlot(const Server& server, const Workload& workload, bool distributed)
      : db_(new_database(server)), changes_(2 * workload.rows()) {
    db_.execute(
        sql("CREATE TABLE t (id bigint PRIMARY KEY, {} customer int, amount bigint, note text)",
            workload.dropped_column ? sql("gone int,") : Sql{}));
    if (workload.dropped_column) db_.execute(sql("ALTER TABLE t DROP gone"));
    if (distributed) {
      db_.execute(sql("CREATE EXTENSION cleave"));
      db_.execute(sql("SELECT create_distributed_table('t', 'id', shard_count => 32)"));
    }
    db_.execute(sql("CREATE PUBLICATION feed FOR TABLE t; SET synchronous_commit = off"));
    db_.execute(sql("SELECT pg_create_logical_replication_slot('decoding', 'pgoutput')"));
    write(workload);
    // It also flushes the WAL, without which the last commits could not be decoded.
    db_.execute(sql("CHECKPOINT"));
    // A client's process has not done the writing.
    db_ = server.connect("bench");
    // Keeps transactions and the result off the disk, whose cost would hide the decoder's.
    db_.execute(sql("SET work_mem = '256MB'; SET logical_decoding_work_mem = '256MB'"));
  }

  // The backend's CPU time, which other work on the machine disturbs less than it does the clock.
  double nanoseconds_per_change() {
    const double before = cpu_nanoseconds();
    const int decoded = db_.value<int>(
        sql("SELECT count(*) FROM pg_logical_slot_peek_binary_changes('decoding', NULL, NULL,"
            " 'proto_version', '1', 'publication_names', 'feed')"
            " WHERE get_byte(data, 0) IN (ascii('I'), ascii('U'))"));
    if (decoded != changes_) {
      throw Error(sqlstate::kDataCorrupted, "{} changes of {} were decoded", decoded, changes_);
    }
    return (cpu_nanoseconds() - before) / changes_;
  }

 private:
  static pq::Connection new_database(const Server& server) {
    pq::Connection admin = server.connect();
    admin.execute(sql("DROP DATABASE IF EXISTS bench (FORCE)"));
    admin.execute(sql("CREATE DATABASE bench"));
    return server.connect("bench");
  }

  void write(const Workload& workload) {
    const Sql values = sql("i, i * 79 % 50000, 100, md5(i::text)");
    if (!workload.single_rows) {
      db_.execute(
          sql("INSERT INTO t SELECT {} FROM generate_series(1, {}) i", values, workload.rows()));
      db_.execute(sql("UPDATE t SET amount = amount + 1"));
      return;
    }
    db_.execute(sql(R"(
        DO $$ BEGIN FOR i IN 1..{} LOOP
          INSERT INTO t VALUES ({}); COMMIT;
          UPDATE t SET amount = amount + 1 WHERE id = i; COMMIT;
        END LOOP; END $$)",
                    workload.rows(), values));
  }

  double cpu_nanoseconds() const {
    clockid_t clock{};
    timespec used{};
    if (clock_getcpuclockid(db_.backend().value(), &clock) != 0 ||
        clock_gettime(clock, &used) != 0) {
      throw Error(sqlstate::kInternal, "cannot read the CPU time of the decoding backend");
    }
    return static_cast<double>(used.tv_sec) * 1e9 + static_cast<double>(used.tv_nsec);
  }

  pq::Connection db_;
  int changes_;
};

Figure compare(const Server& server, const Server& stock, const Workload& workload) {
  FilledSlot distributed(server, workload, true);
  FilledSlot plain(stock, workload, false);
  const Pair middle = middle_pair(
      kPasses, [&] { return distributed.nanoseconds_per_change(); },
      [&] { return plain.nanoseconds_per_change(); });
  return {fmt::format("decode a change of 32 shards, {} transactions{}",
                      workload.single_rows ? "single-row" : "large",
                      workload.dropped_column ? ", dropped column" : ""),
          "ns",
          middle.ours,
          "stock pgoutput, a plain table",
          middle.theirs,
          at_most_times(1.1)};
}

}  // namespace

std::vector<Figure> decoding(const Server& server, const LoadOptions& /*load*/) {
  const Server stock({.settings = {{"shared_preload_libraries", ""}}});
  std::vector<Figure> figures;
  for (const bool single_rows : {false, true}) {
    for (const bool dropped_column : {false, true}) {
      figures.push_back(compare(server, stock, {single_rows, dropped_column}));
    }
  }
  // Its slot would keep the WAL of later scenarios.
  server.connect().execute(sql("DROP DATABASE bench (FORCE)"));
  return figures;
}

}  // namespace cleave::test
