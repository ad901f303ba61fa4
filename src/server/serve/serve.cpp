// cleave_internal.serve(): the one function through which a coordinator uses a worker.

#include <array>

#include "server/bridge/function.h"
#include "server/bridge/scope.h"
#include "server/catalog/scan.h"
#include "server/catalog/versions.h"
#include "server/serve/operations.h"

extern "C" {
#include "access/xact.h"
#include "storage/proc.h"
#include "utils/guc.h"
}

namespace cleave::server {
namespace {

void on_transaction(XactEvent event, void* /*unused*/) {
  const bool aborted = event == XACT_EVENT_ABORT;
  if (!aborted && event != XACT_EVENT_PRE_COMMIT && event != XACT_EVENT_PRE_PREPARE) return;
  pg_entry([&] {
    close_cursors(aborted);
    end_context(aborted);
  });
}

void on_subtransaction(SubXactEvent event, SubTransactionId /*id*/, SubTransactionId /*parent*/,
                       void* /*unused*/) {
  if (event == SUBXACT_EVENT_ABORT_SUB) pg_entry(drop_failed_cursors);
}

void follow_settings(const remote::Header& header) {
  // In the order of the server's SyncCommitLevel.
  constexpr std::array kLevels{"off", "local", "remote_write", "on", "remote_apply"};
  const auto set = [](const char* name, const std::string& value) {
    pg_call(SetConfigOption, name, value.c_str(), PGC_USERSET, PGC_S_SESSION);
  };
  if (std::cmp_not_equal(LockTimeout, header.lock_timeout_ms)) {
    set("lock_timeout", std::to_string(header.lock_timeout_ms));
  }
  if (synchronous_commit != header.synchronous_commit) {
    set("synchronous_commit", kLevels.at(header.synchronous_commit));
  }
}

void serve(Exchange& exchange) {
  static bool listening = false;
  if (!std::exchange(listening, true)) {
    pg_call(RegisterXactCallback, on_transaction, nullptr);
    pg_call(RegisterSubXactCallback, on_subtransaction, nullptr);
  }
  // A query is checked by what it reads and writes, so that pg_dump can still read the shards.
  const remote::Operation operation = exchange.header.operation;
  if (operation != remote::Operation::open && operation != remote::Operation::fetch) {
    require_same_versions();
  }
  follow_settings(exchange.header);
  for (const remote::Handle handle : exchange.header.released) {
    close_cursor(handle);
    release_snapshot(handle);
  }
  std::optional<InternalWrites> internal;
  if (exchange.header.internal) internal.emplace();
  switch (operation) {
    case remote::Operation::command:
      return serve_command(exchange);
    case remote::Operation::open:
      return serve_open(exchange);
    case remote::Operation::fetch:
      return serve_fetch(exchange);
    default:
      return serve_row_operation(exchange);
  }
}

}  // namespace

CLEAVE_FUNCTION(cleave_serve) {
  require_coordinators_version();
  ByteReader in(call.bytes(0));
  remote::Header header = remote::Header::read(in);
  Exchange exchange{std::move(header), in, {}};
  serve(exchange);
  return text_datum(exchange.out);
}

}  // namespace cleave::server
