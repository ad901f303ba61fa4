#include "extension/pg/interrupts.h"

#include "extension/pg/client.h"
#include "extension/pg/version.h"

extern "C" {
#include "storage/proc.h"
#include "storage/procsignal.h"
#include "tcop/pquery.h"
#include "tcop/tcopprot.h"
#include "utils/timeout.h"
}

namespace cleave::extension {
namespace {

// A worker that is well answers within these.
constexpr Milliseconds kMoment{250};
constexpr Milliseconds kShortestCommitTimeout{500};

Error interruption() { return {sqlstate::kCancelled, "the wait for a worker was interrupted"}; }

void do_chores() {
  if (ProcSignalBarrierPending != 0) ProcessProcSignalBarrier();
  if (CheckClientConnectionPending == 0) return;
  CheckClientConnectionPending = 0;
  if (client_connection_check_interval <= 0) return;
  if (pq_check_connection()) {
    enable_timeout_after(CLIENT_CONNECTION_CHECK_TIMEOUT, client_connection_check_interval);
  } else {
    ClientConnectionLost = 1;
  }
}

}  // namespace

bool is_interrupted() {
  return QueryCancelPending != 0 || ProcDiePending != 0 || ClientConnectionLost != 0 ||
         is_transaction_overdue();
}

void UntilInterrupted::wait(std::span<const pq::Watch> sockets, Deadline deadline) {
  if (InterruptPending != 0) pg_call(do_chores);
  if (is_interrupted()) throw interruption();
  inner_.wait(sockets, deadline);
}

void ImpatientWaiter::wait(std::span<const pq::Watch> sockets, Deadline deadline) {
  if (gives_up_ == kNever && is_interrupted()) gives_up_ = after(kMoment);
  if (Clock::now() >= gives_up_) throw interruption();
  // A signal ends the wait, unless it comes just before.
  pq::plain_waiter().wait(sockets, std::min({deadline, gives_up_, after(kMoment)}));
}

std::optional<Milliseconds> commit_timeout() {
  if (StatementTimeout <= 0 || MyBackendType != B_BACKEND) return std::nullopt;
  return std::max(Milliseconds{StatementTimeout}, kShortestCommitTimeout);
}

// A procedure's timer runs on through its commits.
CommitTimer::CommitTimer()
    : runs_(commit_timeout() && ActivePortal == nullptr && !get_timeout_active(STATEMENT_TIMEOUT)) {
  if (!runs_) return;
  pg_call(enable_timeout_after, STATEMENT_TIMEOUT, static_cast<int>(commit_timeout()->count()));
}

CommitTimer::~CommitTimer() {
  if (!runs_) return;
  disable_timeout(STATEMENT_TIMEOUT, /*keep_indicator=*/true);
  // It would go on to end the wait for the synchronous standbys.
  if (get_timeout_indicator(STATEMENT_TIMEOUT, /*reset_indicator=*/true)) QueryCancelPending = 0;
}

// A procedure or a background process goes on after its commit, and the cancel is for that.
void drop_late_cancel() {
  if (QueryCancelPending == 0 || MyBackendType != B_BACKEND || ActivePortal != nullptr) return;
  QueryCancelPending = 0;
  get_timeout_indicator(STATEMENT_TIMEOUT, /*reset_indicator=*/true);
}

void end_session(const Error& error) {
  ErrorData* report = nullptr;
  try {
    throw Error(error);
  } catch (const Error&) {
    report = detail::report_current_exception();
  }
  detail::end_session(report);
}

}  // namespace cleave::extension
