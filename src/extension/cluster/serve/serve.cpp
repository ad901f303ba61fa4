// cleave_internal.serve(): the one function through which a coordinator uses a worker.

#include <array>

#include "extension/catalog/scan.h"
#include "extension/catalog/versions.h"
#include "extension/cluster/request/limits.h"
#include "extension/cluster/request/role_facts.h"
#include "extension/cluster/serve/operations.h"
#include "extension/cluster/snapshot/ledger.h"
#include "extension/cluster/transaction/ticket.h"
#include "extension/pg/function.h"
#include "extension/pg/inlining.h"
#include "extension/pg/process/session_mark.h"
#include "extension/pg/scope.h"

extern "C" {
#include "access/xact.h"
#include "utils/guc.h"
#include "utils/inval.h"
}

namespace cleave::extension {
namespace {

bool request_names_role = false;
bool request_is_running = false;

void follow_settings(const remote::Header& header) {
  // In the order of the server's SyncCommitLevel.
  constexpr std::array kLevels{"off", "local", "remote_write", "on", "remote_apply"};
  remote::follow_limits(header.limits);
  if (synchronous_commit != header.synchronous_commit) {
    pg_call(SetConfigOption, "synchronous_commit", kLevels.at(header.synchronous_commit),
            PGC_USERSET, PGC_S_SESSION);
  }
}

void serve_roles(Exchange& exchange) {
  // They may have been changed on another connection since this transaction last took a lock.
  pg_call(AcceptInvalidationMessages);
  std::vector<std::string> names;
  while (!exchange.in.done()) names.emplace_back(exchange.in.text());
  remote::put(exchange.out, remote::roles_with_groups(names));
}

void serve(Exchange& exchange) {
  const remote::Operation operation = exchange.header.operation;
  if (operation == remote::Operation::roles) return serve_roles(exchange);
  if (operation == remote::Operation::horizon) return tidy_ledger(exchange.header);
  request_names_role = !exchange.header.role.empty();
  // A query is checked by what it reads and writes, so that pg_dump can still read the shards.
  if (operation != remote::Operation::open && operation != remote::Operation::fetch) {
    require_same_versions();
  }
  allow_inlining(!exchange.header.shared);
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

void end_served_requests() {
  close_cursors();
  release_snapshots();
}

bool is_serving() { return request_is_running; }

bool serves_a_role() { return request_names_role; }

CLEAVE_FUNCTION(cleave_serve) {
  // A link's first request.
  if (call.bytes(0) == "hello") {
    mark_own_session();
    return text_datum(std::to_string(issue_ticket()));
  }
  require_coordinators_version();
  ByteReader in(call.bytes(0));
  remote::Header header = remote::Header::read(in);
  Exchange exchange{std::move(header), in, {}};
  const Assigned running(request_is_running, true, /*afterwards=*/false);
  note_transaction_of_link(exchange.header.sender.transaction);
  begin_request(exchange.header);
  serve(exchange);
  end_request(exchange.header);
  if (exchange.header.access == Access::write) keep_answer_of_link(exchange.out);
  return text_datum(exchange.out);
}

}  // namespace cleave::extension
