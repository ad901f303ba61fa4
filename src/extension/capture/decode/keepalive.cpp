#include "extension/capture/decode/keepalive.h"

#include <ctime>

#include "core/base/clock.h"
#include "extension/pg/client.h"

extern "C" {
#include "libpq/pqformat.h"
#include "replication/walsender.h"
#include "replication/walsender_private.h"
#include "utils/timestamp.h"
}

namespace cleave::extension {
namespace {

constexpr Milliseconds kPeriod{100};

// This runs twice for each row. The coarse clock is a few milliseconds off, and much cheaper.
bool period_has_passed() {
  static std::chrono::nanoseconds next{};
  timespec time{};
  clock_gettime(CLOCK_MONOTONIC_COARSE, &time);
  const auto now = std::chrono::seconds{time.tv_sec} + std::chrono::nanoseconds{time.tv_nsec};
  if (now < next) return false;
  next = now + kPeriod;
  return true;
}

void send_keepalive() {
  StringInfoData message;
  initStringInfo(&message);
  pq_sendbyte(&message, 'k');
  // The end of the last record that is fully dealt with. The client may confirm this position, so
  // it must lie before the commit record of a transaction that is still being sent.
  pq_sendint64(&message, MyWalSnd->sentPtr);
  pq_sendint64(&message, GetCurrentTimestamp());
  pq_sendbyte(&message, /*reply requested*/ 0);
  pq_putmessage_noblock('d', message.data, message.len);
  pfree(message.data);
}

}  // namespace

void keep_alive_while_skipping(LogicalDecodingContext* context) {
  if (!period_has_passed() || !streams_to_client()) return;
  pg_call([&] {
    // This reads the client's replies, which keeps the sender's own timeout away. It sends nothing
    // until half of wal_sender_timeout has passed, and a receiver may have given up by then.
    OutputPluginUpdateProgress(context, /*skipped_xact=*/false);
    if (!pq_is_send_pending()) send_keepalive();
    // A failure marks the connection as lost, and the interrupt then ends the process.
    pq_flush_if_writable();
    CHECK_FOR_INTERRUPTS();
  });
}

// A walsender also decodes while it creates a slot or runs a SQL function. Its client then expects
// a query's result, and would take a keepalive for a protocol error.
bool streams_to_client() { return MyWalSnd != nullptr && MyWalSnd->state != WALSNDSTATE_STARTUP; }

void keep_alive_while_waiting(LogicalDecodingContext* context) {
  if (!streams_to_client()) return;
  keep_alive_while_skipping(context);
  // The server reads replies only once half of this has passed. Another node may be waiting for
  // the position that they confirm.
  const int timeout = std::exchange(wal_sender_timeout, 0);
  const std::shared_ptr<void> restore(nullptr, [&](void* /*unused*/) {
    if (wal_sender_timeout == 0) wal_sender_timeout = timeout;
  });
  pg_call(OutputPluginUpdateProgress, context, /*skipped_xact=*/false);
}

}  // namespace cleave::extension
