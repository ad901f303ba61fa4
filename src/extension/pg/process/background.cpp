#include "extension/pg/process/background.h"

#include <climits>

#include "extension/pg/inlining.h"
#include "extension/pg/process/session.h"
#include "extension/pg/version.h"

extern "C" {
#include "access/xact.h"
#include "postmaster/interrupt.h"
#include "storage/latch.h"
#include "tcop/tcopprot.h"
#include "utils/guc.h"
#include "utils/snapmgr.h"
#include "utils/wait_event.h"
}

namespace cleave::extension {
namespace {

class LatchWaiter final : public pq::Waiter {
 public:
  void wait(std::span<const pq::Watch> sockets, Deadline deadline) override {
    const Milliseconds left = std::clamp(std::chrono::ceil<Milliseconds>(deadline - Clock::now()),
                                         Milliseconds{0}, Milliseconds{INT_MAX});
    const std::unique_ptr<WaitEventSet, decltype(&FreeWaitEventSet)> events(
        pg_call(create_event_set, static_cast<int>(sockets.size()) + 2), FreeWaitEventSet);
    pg_call([&] {
      AddWaitEventToSet(events.get(), WL_LATCH_SET, PGINVALID_SOCKET, MyLatch, nullptr);
      AddWaitEventToSet(events.get(), WL_EXIT_ON_PM_DEATH, PGINVALID_SOCKET, nullptr, nullptr);
      for (const pq::Watch& watch : sockets) {
        AddWaitEventToSet(events.get(),
                          WL_SOCKET_READABLE | (watch.for_writing ? WL_SOCKET_WRITEABLE : 0),
                          watch.socket, nullptr, nullptr);
      }
      WaitEvent event;
      WaitEventSetWait(events.get(), left.count(), &event, 1, PG_WAIT_EXTENSION);
      ResetLatch(MyLatch);
      CHECK_FOR_INTERRUPTS();
      if (is_background_process() && ConfigReloadPending != 0) {
        ConfigReloadPending = 0;
        ProcessConfigFile(PGC_SIGHUP);
      }
    });
  }
};

}  // namespace

BackgroundWorker describe_process(const char* entry, const std::string& title) {
  BackgroundWorker process{};
  process.bgw_flags = BGWORKER_SHMEM_ACCESS | BGWORKER_BACKEND_DATABASE_CONNECTION;
  process.bgw_start_time = BgWorkerStart_RecoveryFinished;
  process.bgw_restart_time = BGW_NEVER_RESTART;
  strlcpy(process.bgw_library_name, "cleave", BGW_MAXLEN);
  strlcpy(process.bgw_function_name, entry, BGW_MAXLEN);
  strlcpy(process.bgw_name, title.c_str(), BGW_MAXLEN);
  strlcpy(process.bgw_type, title.c_str(), BGW_MAXLEN);
  return process;
}

BackgroundWorkerHandle* start_process(BackgroundWorker process) {
  process.bgw_notify_pid = MyProcPid;
  BackgroundWorkerHandle* handle = nullptr;
  return pg_call(RegisterDynamicBackgroundWorker, &process, &handle) ? handle : nullptr;
}

void connect_process(std::optional<DatabaseId> database) {
  pg_call([&] {
    pqsignal(SIGTERM, die);
    pqsignal(SIGHUP, SignalHandlerForConfigReload);
    BackgroundWorkerUnblockSignals();
    BackgroundWorkerInitializeConnectionByOid(database ? database->value() : InvalidOid, InvalidOid,
                                              BGWORKER_BYPASS_ALLOWCONN);
  });
  allow_inlining(false);
  in_transaction(configure_internal_session);
}

void in_transaction(const std::function<void()>& body) {
  MemoryContext caller = CurrentMemoryContext;
  try {
    pg_call([] {
      SetCurrentStatementStartTimestamp();
      StartTransactionCommand();
      PushActiveSnapshot(GetLatestSnapshot());
    });
    body();
    pg_call([] {
      PopActiveSnapshot();
      CommitTransactionCommand();
    });
  } catch (...) {
    pg_call(AbortOutOfAnyTransaction);
    MemoryContextSwitchTo(caller);
    rethrow_as_recovered();
  }
  MemoryContextSwitchTo(caller);
}

pq::Waiter& latch_waiter() {
  static LatchWaiter waiter;
  return waiter;
}

}  // namespace cleave::extension
