#include "extension/queue/flush.h"

#include "extension/pg/process/background.h"
#include "extension/pg/spi.h"
#include "extension/queue/locks.h"
#include "extension/queue/sender.h"
#include "extension/queue/store.h"

namespace cleave::extension {
namespace {

constexpr Milliseconds kPoll{10};
constexpr Milliseconds kHurry{250};
constexpr std::chrono::seconds kStandstill{3};
// A node that has just come back may refuse the first try.
constexpr int kFailuresToReport = 2;

Sql oldest_waiting(Lane lane, const Sql& batches) {
  return sql(
      "SELECT batch_id FROM cleave_internal.batch WHERE {} AND error IS NULL AND {}"
      " ORDER BY 1 LIMIT 1",
      is_in(lane), batches);
}

std::vector<Lane> hurry_lanes() {
  release_restored_batches();
  std::ranges::for_each(nodes_with_batches(), hurry_sender);
  return lanes_with(Batches::waiting);
}

void wait_until_delivered(Lane lane, const Sql& batches) {
  const Sql fault =
      sql("SELECT error_count, error_code, last_error FROM cleave_internal.queue_fault WHERE {}",
          is_in(lane));
  const Rows earlier = catalog_session().query(fault);
  const std::int64_t tolerated =
      kFailuresToReport + (earlier.empty() ? 0 : earlier.front().get<std::int64_t>(0));
  const Sql waiting = oldest_waiting(lane, batches);
  for (Ticker hurrying(kHurry); !catalog_session().query(waiting).empty();
       latch_waiter().sleep_until(after(kPoll))) {
    for (const Row& row : catalog_session().query(fault)) {
      if (row.get<std::int64_t>(0) < tolerated) continue;
      throw Error(SqlState{row.get<std::string>(1)},
                  "cannot deliver the insert queue of node {}: {}", lane.node.value(),
                  row.get<std::string>(2))
          .with_hint("The rows stay queued, and their sender goes on trying.");
    }
    if (hurrying.due()) hurry_sender(lane.node);
  }
}

}  // namespace

Sql batches_so_far() {
  return sql("batch_id <= {}",
             catalog_session().value<BatchId>(sql("SELECT pg_current_wal_insert_lsn() - '0/0'")));
}

void wait_for_senders(const Sql& batches) {
  for (const Lane lane : hurry_lanes()) wait_until_delivered(lane, batches);
}

void wait_while_senders_advance(const Sql& batches) {
  const std::vector<Lane> lanes = hurry_lanes();
  std::vector<BatchId> before;
  for (Deadline limit = after(kStandstill); Clock::now() < limit;
       latch_waiter().sleep_until(after(kPoll))) {
    std::vector<BatchId> heads;
    for (const Lane lane : lanes) {
      for (const BatchId head : catalog_session().values<BatchId>(oldest_waiting(lane, batches)))
        heads.push_back(head);
    }
    if (heads.empty()) return;
    if (std::exchange(before, heads) != heads) limit = after(kStandstill);
  }
}

}  // namespace cleave::extension
