#include "server/queue/flush.h"

#include "server/bridge/spi.h"
#include "server/process/background.h"
#include "server/queue/sender.h"
#include "server/queue/store.h"

namespace cleave::server {
namespace {

constexpr Milliseconds kPoll{10};
constexpr Milliseconds kHurry{250};
// A node that has just come back may refuse the first try.
constexpr int kFailuresToReport = 2;

void wait_until_delivered(NodeId node, const Sql& batches) {
  const Sql fault =
      sql("SELECT error_count, error_code, last_error FROM cleave_internal.queue_fault WHERE "
          "node_id = {}",
          node);
  const Rows earlier = catalog_session().query(fault);
  const std::int64_t tolerated =
      kFailuresToReport + (earlier.empty() ? 0 : earlier.front().get<std::int64_t>(0));
  const Sql waiting =
      sql("SELECT FROM cleave_internal.batch WHERE node_id = {} AND error IS NULL AND {} ORDER BY "
          "batch_id DESC LIMIT 1",
          node, batches);
  for (Ticker hurrying(kHurry); !catalog_session().query(waiting).empty();
       latch_waiter().sleep_until(after(kPoll))) {
    for (const Row& row : catalog_session().query(fault)) {
      if (row.get<std::int64_t>(0) < tolerated) continue;
      throw Error(SqlState{row.get<std::string>(1)},
                  "cannot deliver the insert queue of node {}: {}", node.value(),
                  row.get<std::string>(2))
          .with_hint("The rows stay queued, and their sender goes on trying.");
    }
    if (hurrying.due()) hurry_sender(node);
  }
}

}  // namespace

Sql batches_so_far() {
  return sql("batch_id <= {}",
             catalog_session().value<BatchId>(sql("SELECT pg_current_wal_insert_lsn() - '0/0'")));
}

void wait_for_senders(const Sql& batches) {
  const std::vector<NodeId> nodes = nodes_with_batches();
  std::ranges::for_each(nodes, hurry_sender);
  for (const NodeId node : nodes) wait_until_delivered(node, batches);
}

}  // namespace cleave::server
