#include "extension/upkeep/membership/eviction.h"

#include "extension/pg/process/background.h"
#include "extension/pg/scope.h"
#include "extension/pg/spi.h"

extern "C" {
#include "catalog/pg_database.h"
#include "pgstat.h"
#include "storage/lock.h"
#include "storage/procarray.h"
}

namespace cleave::extension {
namespace {

// For sessions whose clients have just left.
constexpr std::chrono::seconds kWaitForOthers{1};
constexpr std::chrono::seconds kWaitForOwn{5};
constexpr Milliseconds kPause{5};

// Anyone can take an application name, but only a job's sessions are a superuser's. A search for
// jobs ends by itself, and nobody would repeat it.
Rows processes_in(DatabaseId database, bool own, const Sql& result) {
  pg_call(pgstat_clear_backend_activity_snapshot);
  return catalog_session().query(
      sql("SELECT {} FROM pg_stat_activity WHERE datid = {} AND pid <> pg_backend_pid()"
          " AND backend_type NOT IN ('autovacuum worker', 'cleave job search')"
          " AND {} = (starts_with(backend_type, 'cleave ')"
          "           OR application_name ~ '^cleave job [0-9]+$'"
          "              AND usesysid IN (SELECT oid FROM pg_roles WHERE rolsuper))",
          result, database, own));
}

bool leave_within(Duration patience, const std::function<Rows()>& remaining) {
  for (const Deadline limit = after(patience); !remaining().empty();) {
    if (Clock::now() >= limit) return false;
    latch_waiter().sleep_until(after(kPause));
  }
  return true;
}

}  // namespace

bool is_wanted(DatabaseId database) {
  LOCKTAG tag;
  SET_LOCKTAG_OBJECT(tag, InvalidOid, DatabaseRelationId, database.value(), 0);
  return pg_call(LockAcquire, &tag, RowExclusiveLock, /*sessionLock=*/false, /*dontWait=*/true) ==
         LOCKACQUIRE_NOT_AVAIL;
}

bool evict_own_processes(DatabaseId database, bool forced) {
  if (pg_call(CountDBBackends, database.value()) == 0) return true;
  const auto others = [&] { return processes_in(database, false, sql("pid")); };
  const auto own = [&] { return processes_in(database, true, sql("pg_terminate_backend(pid)")); };
  const ActAs quietly = ActAs::superuser();
  // A process may end between the look and the signal, which is worth no warning.
  set_locally("client_min_messages", "error");
  if (!forced && !leave_within(kWaitForOthers, others)) return false;
  return leave_within(kWaitForOwn, own);
}

}  // namespace cleave::extension
