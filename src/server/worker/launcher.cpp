#include "server/worker/launcher.h"

#include "server/bridge/spi.h"
#include "server/bridge/system_row.h"
#include "server/catalog/scan.h"
#include "server/worker/job_worker.h"
#include "server/worker/process.h"

extern "C" {
#include "catalog/pg_database.h"
}

namespace cleave::server {
namespace {

constexpr std::chrono::seconds kRetryInterval{1};

std::set<DatabaseId> list_databases() {
  std::set<DatabaseId> databases;
  in_transaction([&] {
    for (const SystemRow& row : SystemRow::matching(DatabaseRelationId, InvalidOid, {})) {
      auto& database = row.as<FormData_pg_database>();
      if (database.datallowconn && !database_is_invalid_form(&database)) {
        databases.emplace(database.oid);
      }
    }
  });
  return databases;
}

// A process cannot change its database, so each one is searched by a worker of its own.
void search_for_jobs(DatabaseId database) {
  while (true) {
    if (BackgroundWorkerHandle* scout =
            start_worker(describe_worker("cleave_find_jobs", "cleave job search", database))) {
      pg_call(WaitForBackgroundWorkerShutdown, scout);
      pfree(scout);
      return;
    }
    latch_waiter().sleep_until(after(kRetryInterval));
  }
}

void launch() {
  connect_worker(std::nullopt);
  become_launcher();
  for (const DatabaseId database : list_databases()) search_for_jobs(database);
  while (true) {
    const Orphans orphans = take_orphans();
    for (const JobKey key : orphans.due) {
      if (!list_databases().contains(key.database)) {
        forget_job(key);
      } else if (!start_job_worker(key)) {
        report(WARNING, fmt::format("cleave job {} waits for a background worker", key.job.value()),
               {}, "Raise max_worker_processes.");
      }
    }
    latch_waiter().wait({}, orphans.any ? after(kRetryInterval) : kNever);
  }
}

void find_jobs() {
  connect_worker(worker_argument<DatabaseId>());
  in_transaction([] {
    if (!extension_installed()) return;
    for (const JobId job : catalog_session().values<JobId>(
             sql("SELECT job_id FROM cleave_internal.job WHERE finished_at IS NULL"))) {
      ask_of_job(key_of(job), {});
    }
  });
}

}  // namespace

void register_launcher() {
  BackgroundWorker launcher = describe_worker("cleave_launch", "cleave launcher");
  launcher.bgw_restart_time = static_cast<int>(kRetryInterval.count());
  pg_call(RegisterBackgroundWorker, &launcher);
}

}  // namespace cleave::server

extern "C" PGDLLEXPORT void cleave_launch(Datum /*unused*/) {
  cleave::server::pg_entry(cleave::server::launch);
}

extern "C" PGDLLEXPORT void cleave_find_jobs(Datum /*unused*/) {
  cleave::server::pg_entry(cleave::server::find_jobs);
}
