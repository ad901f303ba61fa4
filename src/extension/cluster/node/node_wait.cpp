#include "extension/cluster/node/node_wait.h"

#include <atomic>
#include <utility>

#include "extension/pg/process/background.h"
#include "extension/pg/shared.h"
#include "extension/pg/version.h"

extern "C" {
#include "storage/proc.h"
#include "storage/procarray.h"
#include "utils/wait_event.h"
}

namespace cleave::extension {
namespace {

// One for each backend. The time at which a wait began is also its name.
struct alignas(PG_CACHE_LINE_SIZE) WaitSlot {
  std::atomic<Deadline> since;
  std::atomic<Deadline> broken;
  // Tells a slot that a killed backend has left behind.
  std::atomic<int> pid;
};
static_assert(std::atomic<Deadline>::is_always_lock_free);

const Shared<WaitSlot> wait_slots{"cleave waits", []() -> std::size_t { return MaxBackends; }};

}  // namespace

void AnswerEvents::wait(int socket) {
  if (!events_) {
    const std::shared_ptr<WaitEventSet> events(pg_call(create_event_set, 3), FreeWaitEventSet);
    pg_call([&] {
      AddWaitEventToSet(events.get(), WL_LATCH_SET, PGINVALID_SOCKET, MyLatch, nullptr);
      AddWaitEventToSet(events.get(), WL_EXIT_ON_PM_DEATH, PGINVALID_SOCKET, nullptr, nullptr);
      AddWaitEventToSet(events.get(), WL_SOCKET_READABLE, socket, nullptr, nullptr);
    });
    events_ = events;
  }
  pg_call([&] {
    WaitEvent event;
    WaitEventSetWait(events_.get(), -1, &event, 1, PG_WAIT_EXTENSION);
    ResetLatch(MyLatch);
    CHECK_FOR_INTERRUPTS();
  });
}

NodeWait::~NodeWait() {
  if (since_) wait_slots.all()[number_of(MyProc)].pid = 0;
}

void NodeWait::wait(std::span<const pq::Watch> sockets, Deadline deadline) {
  WaitSlot& slot = wait_slots.all()[number_of(MyProc)];
  if (!since_) {
    slot.since = since_.emplace(Clock::now());
    slot.pid = MyProcPid;
  }
  if (deadline == kNever && sockets.size() == 1 && !sockets[0].for_writing &&
      !is_background_process()) {
    answer_.wait(sockets[0].socket);
  } else {
    latch_waiter().wait(sockets, deadline);
  }
  if (slot.broken.load() != *since_) return;
  throw Error(sqlstate::kDeadlock, "deadlock detected")
      .with_detail("Transactions were waiting for each other's locks on several nodes.")
      .with_hint("Try the transaction again. The coordinator's log lists the waits.");
}

std::map<ProcessId, Deadline> node_waits() {
  std::map<ProcessId, Deadline> waits;
  for (const WaitSlot& slot : wait_slots.all()) {
    const int pid = slot.pid;
    const PGPROC* backend = pid != 0 ? BackendPidGetProc(pid) : nullptr;
    if (backend != nullptr && backend->databaseId == MyDatabaseId) {
      waits[ProcessId{pid}] = slot.since;
    }
  }
  return waits;
}

void break_wait(ProcessId backend, Deadline since) {
  PGPROC* process = BackendPidGetProc(backend.value());
  if (process == nullptr) return;
  wait_slots.all()[number_of(process)].broken = since;
  SetLatch(&process->procLatch);
}

}  // namespace cleave::extension
