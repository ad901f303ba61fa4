// The end of a transaction, and of a subtransaction.

#include "extension/pg/transaction.h"

#include "extension/capture/hold/order.h"
#include "extension/cluster/reference/changes.h"
#include "extension/cluster/request/introduction.h"
#include "extension/cluster/serve/operations.h"
#include "extension/cluster/transaction/one_phase.h"
#include "extension/cluster/transaction/ticket.h"
#include "extension/cluster/transaction/transaction.h"
#include "extension/ddl/table/site_changes.h"
#include "extension/hooks/hooks.h"
#include "extension/pg/interrupts.h"
#include "extension/query/horizon/guard.h"
#include "extension/queue/enqueue.h"
#include "extension/upkeep/backup/dump.h"
#include "extension/upkeep/membership/errands.h"
#include "extension/upkeep/membership/side_commit.h"
#include "extension/upkeep/search_hook.h"

extern "C" {
#include "access/xact.h"
#include "storage/lwlock.h"
}

namespace cleave::extension {
namespace {

using Step = void (*)();

constexpr Step kBeforeCommit[] = {
    guard_serializable_commit,
    end_served_requests,
    prepare_on_servers,
    // These two write on workers.
    send_reference_changes,
    place_pending_holds,
    // The workers' commit goes by the setting that this may change.
    choose_durability_of_queue,
    commit_or_prepare_on_workers,
    // On a worker. The ledger must hear of no commit that an earlier step refuses.
    check_ticket,
    post_commit,
};

// The transaction still has its locks, so whoever waits for one finds all of this done.
constexpr Step kAfterCommit[] = {
    // Other backends may be waiting to hear of it.
    note_commit_for_workers,
    end_one_phase,
    end_dump,
    complete_on_servers,
    wake_errands,
    start_searches,
    wake_senders,
    complete_on_workers,
    drop_cancel_of_commit,
};

constexpr Step kAfterAbort[] = {
    end_one_phase, doubt_introductions,  end_dump,           roll_back_on_servers,
    wake_errands,  roll_back_on_workers, end_failed_request,
};

constexpr Step kBeforePrepare[] = {
    guard_serializable_commit,   end_served_requests,
    refuse_prepare_with_servers, refuse_prepare_with_errands,
    refuse_prepare_with_update,  refuse_prepare_with_queue,
    refuse_prepare_with_workers, post_prepare,
};

constexpr Step kBeforeRelease[] = {release_on_workers};
constexpr Step kAfterRelease[] = {hand_reference_changes_to_parent};

constexpr Step kAfterRollbackTo[] = {
    end_failed_request,          drop_failed_cursors,    doubt_introductions,
    drop_statements_for_servers, drop_reference_changes, roll_back_to_on_workers,
    drop_site_changes,
};

void run(std::span<const Step> steps) {
  pg_entry([&] {
    for (const Step step : steps) step();
  });
}

void run_timed(std::span<const Step> steps) {
  pg_entry([&] {
    const CommitTimer timer;
    for (const Step step : steps) step();
  });
}

// The outcome is settled, and an error now would take the whole server down.
void run_regardless(std::span<const Step> steps) {
  const auto holdoffs = InterruptHoldoffCount;
  for (const Step step : steps) {
    MemoryContext memory = CurrentMemoryContext;
    PG_TRY();
    pg_entry(step);
    PG_CATCH();
    InterruptHoldoffCount = holdoffs + 1;
    MemoryContextSwitchTo(memory);
    const ErrorData* failure = CopyErrorData();
    FlushErrorState();
    LWLockReleaseAll();
    InterruptHoldoffCount = holdoffs;
    ereport(WARNING, errmsg_internal("%s", failure->message),
            errdetail("This came after the transaction's outcome, and does not change it."));
    PG_END_TRY();
  }
}

void on_transaction(XactEvent event, void* /*unused*/) {
  switch (event) {
    case XACT_EVENT_PRE_COMMIT:
      return run_timed(kBeforeCommit);
    case XACT_EVENT_PRE_PREPARE:
      return run(kBeforePrepare);
    case XACT_EVENT_PARALLEL_PRE_COMMIT:
      return;
    case XACT_EVENT_COMMIT:
      run_regardless(kAfterCommit);
      break;
    case XACT_EVENT_ABORT:
      run_regardless(kAfterAbort);
      break;
    default:
      break;
  }
  Transaction::end();
}

void on_subtransaction(SubXactEvent event, SubTransactionId /*id*/, SubTransactionId /*parent*/,
                       void* /*unused*/) {
  if (event == SUBXACT_EVENT_PRE_COMMIT_SUB) run(kBeforeRelease);
  if (event == SUBXACT_EVENT_COMMIT_SUB) run(kAfterRelease);
  if (event == SUBXACT_EVENT_ABORT_SUB) run(kAfterRollbackTo);
}

emit_log_hook_type other_report = nullptr;

void on_report(ErrorData* report) {
  amend_last_words(report);
  if (other_report != nullptr) other_report(report);
}

}  // namespace

void install_transaction_hooks() {
  pg_call(RegisterXactCallback, on_transaction, nullptr);
  pg_call(RegisterSubXactCallback, on_subtransaction, nullptr);
  other_report = std::exchange(emit_log_hook, on_report);
}

}  // namespace cleave::extension
