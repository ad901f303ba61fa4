#include "extension/reshard/control/submit.h"

#include <array>
#include <atomic>

#include "extension/pg/process/background.h"
#include "extension/pg/scope.h"
#include "extension/pg/spi.h"
#include "extension/reshard/control/job_limits.h"
#include "extension/reshard/control/job_process.h"
#include "extension/reshard/plan/obstacles.h"
#include "extension/reshard/plan/planner.h"
#include "extension/reshard/record/job_row.h"

extern "C" {
#include "storage/dsm.h"
#include "storage/latch.h"
#include "storage/lmgr.h"
}

namespace cleave::extension {
namespace {

// The start of a shared segment. The packed request follows it.
struct Mailbox {
  Latch* caller = nullptr;
  std::size_t request_size = 0;
  std::array<char, 512> limits{};
  std::atomic<bool> answered{false};
  JobId job;
  // Without a job: the error's SQLSTATE, message, detail and hint.
  std::array<std::array<char, 2048>, 4> refusal{};

  char* request() { return reinterpret_cast<char*>(this + 1); }

  void refuse(const Error& error) {
    const std::array<std::string_view, 4> parts{error.state().text(), error.message(),
                                                error.detail(), error.hint()};
    for (std::size_t at = 0; at < parts.size(); ++at) {
      parts.at(at).copy(refusal.at(at).data(), refusal.at(at).size() - 1);
    }
  }

  JobId answer() const {
    if (job != JobId{}) return job;
    throw Error(SqlState{refusal[0].data()}, "{}", refusal[1].data())
        .with_detail("{}", refusal[2].data())
        .with_hint("{}", refusal[3].data());
  }
};

struct Summons {
  DatabaseId database;
  dsm_handle mailbox = 0;
};

JobId record_job(const Request& request, const std::string& limits) {
  JobId job;
  try {
    in_transaction([&] {
      const Plan plan = plan_for(request);
      require_lock_room(request, plan, /*in_one_transaction=*/false);
      require_ready_workers(request, plan, /*in_one_transaction=*/false);
      if (request.drained_node) {
        catalog_session().execute(
            sql("UPDATE cleave_internal.node SET weight = 0 WHERE node_id = {}",
                *request.drained_node));
      }
      job = insert_job(request);
      store_limits(job, limits);
      store_plan(job, plan);
      // Before anyone can see the job and find it without a process.
      claim_job(key_of(job));
    });
  } catch (const Error&) {
    if (job != JobId{}) forget_job(key_of(job));
    throw;
  }
  return job;
}

void take_request() {
  const auto summons = process_argument<Summons>();
  connect_process(summons.database);
  dsm_segment* segment = pg_call(dsm_attach, summons.mailbox);
  if (segment == nullptr) return;  // The caller has gone.
  auto* mailbox = static_cast<Mailbox*>(dsm_segment_address(segment));
  try {
    mailbox->job = record_job(Request::unpack({mailbox->request(), mailbox->request_size}),
                              mailbox->limits.data());
  } catch (const Error& error) {
    mailbox->refuse(error);
  }
  const JobId job = mailbox->job;
  mailbox->answered = true;
  SetLatch(mailbox->caller);
  pg_call(dsm_detach, segment);
  if (job != JobId{}) run_job(job);
}

void await_answer(const Mailbox& mailbox, BackgroundWorkerHandle* process) {
  while (true) {
    pid_t pid = 0;
    const BgwHandleStatus status = pg_call(GetBackgroundWorkerPid, process, &pid);
    if (mailbox.answered) return;
    if (status == BGWH_STOPPED) {
      throw Error(sqlstate::kAdminShutdown, "the job's process ended before it took the job")
          .with_hint(
              "The server's log has the cause, and cleave.jobs shows whether there is a job.");
    }
    latch_waiter().wait({}, kNever);
  }
}

}  // namespace

JobId submit(const Request& request) {
  require_ready_server(request);
  // Waits for DDL here, where the user's lock_timeout applies and the wait shows.
  if (request.table != InvalidOid) {
    pg_call(LockRelationOid, request.table, AccessShareLock);
    pg_call(UnlockRelationOid, request.table, AccessShareLock);
  }

  const std::string packed = request.pack();
  dsm_segment* segment = pg_call(dsm_create, sizeof(Mailbox) + packed.size(), 0);
  auto* mailbox = new (dsm_segment_address(segment)) Mailbox;
  mailbox->caller = MyLatch;
  limits_of_caller().copy(mailbox->limits.data(), mailbox->limits.size() - 1);
  mailbox->request_size = packed.copy(mailbox->request(), packed.size());

  BackgroundWorkerHandle* process = start_process(
      describe_process("cleave_take_request", "cleave job",
                       Summons{DatabaseId{MyDatabaseId}, dsm_segment_handle(segment)}));
  if (process == nullptr) {
    throw request.refusal(sqlstate::kLimitExceeded)
        .with_detail(
            "The job needs a background process, and none is free: max_worker_processes "
            "is {}.",
            max_worker_processes)
        .with_hint(
            "Wait for other jobs to end, or set max_worker_processes = {} or more in "
            "postgresql.conf and restart the server.",
            max_worker_processes + 4);
  }
  await_answer(*mailbox, process);
  const JobId job = mailbox->answer();
  pg_call(dsm_detach, segment);
  return job;
}

}  // namespace cleave::extension

extern "C" PGDLLEXPORT void cleave_take_request(Datum /*unused*/) {
  cleave::extension::pg_entry(cleave::extension::take_request);
}
