#include "extension/upkeep/launcher.h"

#include "extension/catalog/scan.h"
#include "extension/catalog/versions.h"
#include "extension/cluster/node/directory.h"
#include "extension/cluster/snapshot/ledger.h"
#include "extension/pg/process/background.h"
#include "extension/pg/spi.h"
#include "extension/pg/system_row.h"
#include "extension/queue/sender.h"
#include "extension/queue/store.h"
#include "extension/reshard/control/job_process.h"
#include "extension/upkeep/backup/upgrade.h"
#include "extension/upkeep/membership/errands.h"
#include "extension/upkeep/membership/eviction.h"
#include "extension/upkeep/membership/maintenance.h"
#include "extension/upkeep/membership/roles.h"
#include "extension/upkeep/membership/tenure.h"

extern "C" {
#include "catalog/pg_database.h"
#include "commands/dbcommands.h"
}

namespace cleave::extension {
namespace {

constexpr std::chrono::seconds kRetryInterval{1};

// With `closed`, also those that allow no connections.
std::set<DatabaseId> list_databases(bool closed = false) {
  std::set<DatabaseId> databases;
  in_transaction([&] {
    for (const SystemRow& row : SystemRow::matching(DatabaseRelationId, InvalidOid, {})) {
      auto& database = row.as<FormData_pg_database>();
      if ((closed || database.datallowconn) && !database_is_invalid_form(&database)) {
        databases.emplace(database.oid);
      }
    }
  });
  return databases;
}

// A process cannot change its database, so each one is searched by a process of its own.
BackgroundWorkerHandle* start_scout(DatabaseId database) {
  return start_process(describe_process("cleave_find_jobs", "cleave job search", database));
}

// The request stays until a scout takes it.
void start_search(JobKey request) {
  BackgroundWorkerHandle* scout = start_scout(request.database);
  scout != nullptr ? pfree(scout) : note_starved(request);
}

void search_for_jobs(DatabaseId database) {
  while (true) {
    if (BackgroundWorkerHandle* scout = start_scout(database)) {
      pg_call(WaitForBackgroundWorkerShutdown, scout);
      pfree(scout);
      return;
    }
    latch_waiter().sleep_until(after(kRetryInterval));
  }
}

// Roles can be dropped only from within a database, and any will do.
void clean_up_after_dropped_database() {
  const std::set<DatabaseId> databases = list_databases();
  if (!databases.empty()) search_for_jobs(*databases.begin());
}

// A job drops its own login role, unless its database is dropped first.
void drop_stray_job_roles() {
  for (const std::string& role : catalog_session().values<std::string>(sql(
           "SELECT rolname FROM pg_roles WHERE rolsuper AND rolname ~ '^cleave_job_[0-9]+_[0-9]+$'"
           " AND split_part(rolname, '_', 3) NOT IN (SELECT oid::text FROM pg_database)"))) {
    run_ddl(sql("DROP ROLE IF EXISTS {}", Identifier{role}));
  }
}

// A process that waited for the database would only use up max_worker_processes.
bool must_wait(DatabaseId database) {
  bool waits = false;
  in_transaction([&] { waits = is_wanted(database); });
  return waits;
}

void launch() {
  note_end_of_recovery();
  connect_process(std::nullopt);
  become_launcher();
  in_transaction(resume_errands);
  for (const DatabaseId database : list_databases()) search_for_jobs(database);
  while (true) {
    const Orphans orphans = take_orphans();
    for (const JobKey key : orphans.due) {
      if (key == kErrands) {
        start_errands();
      } else if (must_wait(key.database)) {
        continue;
      } else if (!list_databases(/*closed=*/key.job == kSearch).contains(key.database)) {
        forget_job(key);
        if (key.job > kMaintenance) clean_up_after_dropped_database();
      } else if (key.job == kMaintenance) {
        start_maintenance(key.database);
      } else if (key.job == kSearch) {
        start_search(key);
      } else if (is_sender(key)) {
        start_sender(key);
      } else if (!start_job_process(key)) {
        note_starved(key);
        report(WARNING,
               fmt::format("cleave job {} waits for a background process", key.job.value()), {},
               "Raise max_worker_processes.");
      }
    }
    latch_waiter().wait({}, orphans.any ? after(kRetryInterval) : kNever);
  }
}

// No other process starts work then, and the update has the database searched again.
bool waits_for_update() {
  if (!versions_differ()) return false;
  const Error mismatch = version_mismatch(read_extension_version().value_or(""));
  report(WARNING,
         fmt::format(R"(cleave's background work in database "{}" waits: {})",
                     pg_call(get_database_name, MyDatabaseId), mismatch.message()),
         {}, mismatch.hint());
  return true;
}

void find_jobs() {
  connect_process(process_argument<DatabaseId>());
  forget_job(key_of(kSearch));
  in_transaction([] {
    claim_roles_on_workers();
    update_directory();
  });
  in_transaction([] {
    if (!extension_installed() || waits_for_update()) return;
    finish_upgrade();
    disown_tenure_of_original();
    for (const JobId job : catalog_session().values<JobId>(
             sql("SELECT job_id FROM cleave_internal.job WHERE finished_at IS NULL"))) {
      ask_of_job(key_of(job), {});
    }
    if (!worker_nodes().empty()) ask_for_maintenance();
    recount_queue();
    std::ranges::for_each(nodes_with_batches(), wake_sender);
  });
  in_transaction(drop_stray_job_roles);
}

}  // namespace

void register_launcher() {
  BackgroundWorker launcher = describe_process("cleave_launch", "cleave launcher");
  launcher.bgw_restart_time = static_cast<int>(kRetryInterval.count());
  pg_call(RegisterBackgroundWorker, &launcher);
}

}  // namespace cleave::extension

extern "C" PGDLLEXPORT void cleave_launch(Datum /*unused*/) {
  cleave::extension::pg_entry(cleave::extension::launch);
}

extern "C" PGDLLEXPORT void cleave_find_jobs(Datum /*unused*/) {
  cleave::extension::pg_entry(cleave::extension::find_jobs);
}
