#include "extension/cluster/snapshot/moment.h"

#include <array>
#include <atomic>

#include "extension/cluster/snapshot/keeper.h"
#include "extension/pg/shared.h"
#include "extension/pg/statement.h"
#include "extension/pg/transaction.h"

extern "C" {
#include "access/xact.h"
#include "access/xlog.h"
#include "replication/walsender.h"
#include "replication/walsender_private.h"
#include "storage/proc.h"
#include "storage/procarray.h"
#include "tcop/pquery.h"
#include "utils/builtins.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"
}

namespace cleave::extension {
namespace {

// A worker can prune no row version that is younger than this.
constexpr Milliseconds kHorizonInterval{2};
// Without hot_standby_feedback, a standby's snapshot lasts at least this long.
constexpr std::chrono::seconds kGraceForStandbys{1};
constexpr std::chrono::minutes kLongestReplayLag{5};

struct Imported {};

// A client's own query takes its snapshot after its locks, just before it starts to run.
struct StartedPortal {
  const PortalData* portal = nullptr;
  TimestampTz created = 0;
  TimestampTz started = 0;

  bool is_active() const {
    return portal == ActivePortal && created == ActivePortal->creation_time;
  }
} last_started;

// All transactions below `ended_below` have their commit records before `wal`.
struct Mark {
  std::uint64_t ended_below = 0;
  XLogRecPtr wal = InvalidXLogRecPtr;
  Deadline made;
  std::optional<Deadline> replayed;
};

struct Horizon {
  Oid database = InvalidOid;
  Deadline expires;
  std::uint64_t value = 0;
};

struct Coordinator {
  std::atomic<std::uint64_t> incarnation;
  // By a database's id. Two that share a place only compute theirs more often.
  std::array<Horizon, 61> horizons;
  // Zero while no standby is connected.
  std::uint64_t horizon_of_standbys = 0;
  Mark next_for_standbys;
};

const Shared<Coordinator> coordinator{"cleave horizons"};

std::uint64_t widen(TransactionId id, std::uint64_t near) {
  return near + static_cast<std::int32_t>(id - static_cast<TransactionId>(near));
}

std::uint64_t incarnation() {
  if (coordinator->incarnation == 0) {
    std::uint64_t drawn = 0;
    if (!pg_strong_random(&drawn, sizeof drawn))
      throw Error(sqlstate::kInternal, "no random numbers");
    std::uint64_t none = 0;
    coordinator->incarnation.compare_exchange_strong(none, drawn | 1U);
  }
  return coordinator->incarnation;
}

std::span<const PGPROC> processes() { return {ProcGlobal->allProcs, ProcGlobal->allProcCount}; }

// Empty if no standby is connected.
std::optional<XLogRecPtr> replayed_by_standbys() {
  std::optional<XLogRecPtr> least;
  for (WalSnd& sender : std::span(&WalSndCtl->walsnds[0], max_wal_senders)) {
    SpinLockAcquire(&sender.mutex);
    const int pid = sender.pid;
    const XLogRecPtr replayed = sender.apply;
    SpinLockRelease(&sender.mutex);
    if (pid == 0 || replayed == InvalidXLogRecPtr) continue;
    const PGPROC* process = BackendPidGetProc(pid);
    if (process != nullptr && process->databaseId == InvalidOid) {
      least = std::min(replayed, least.value_or(replayed));
    }
  }
  return least;
}

void follow_standbys(std::uint64_t ended_below, Deadline now) {
  const std::optional<XLogRecPtr> replayed = replayed_by_standbys();
  std::uint64_t& horizon = coordinator->horizon_of_standbys;
  Mark& next = coordinator->next_for_standbys;
  if (!replayed) {
    horizon = 0;
    return;
  }
  if (horizon != 0) {
    if (!next.replayed && (*replayed >= next.wal || now > next.made + kLongestReplayLag)) {
      next.replayed = now;
    }
    if (!next.replayed || now < *next.replayed + kGraceForStandbys) return;
  }
  horizon = horizon != 0 ? next.ended_below : ended_below;
  next = {ended_below, GetXLogInsertRecPtr(), now, std::nullopt};
}

// An xmin also covers what runs in other databases, so an unused one may be far too low.
enum class OwnSnapshots : std::uint8_t { in_use, unused };

// The server's own would take in the catalog's horizon, which every logical slot holds back.
std::uint64_t compute_horizon(Deadline now, OwnSnapshots own) {
  const std::uint64_t next = ReadNextFullTransactionId().value;
  std::uint64_t horizon = next;
  std::uint64_t ended_below = next;
  const auto lower = [&](std::uint64_t& bound, TransactionId id) {
    if (TransactionIdIsNormal(id)) bound = std::min(bound, widen(id, next));
  };
  TransactionId of_slots = InvalidTransactionId;
  ProcArrayGetReplicationSlotXmin(&of_slots, nullptr);
  lower(horizon, of_slots);
  LWLockAcquire(ProcArrayLock, LW_SHARED);
  for (const PGPROC& process : processes()) {
    lower(ended_below, process.xid);
    const bool counts = process.databaseId == MyDatabaseId ||
                        (process.statusFlags & PROC_AFFECTS_ALL_HORIZONS) != 0;
    if (!counts || is_keeper(process) ||
        (process.statusFlags & (PROC_IN_VACUUM | PROC_IN_LOGICAL_DECODING)) != 0) {
      continue;
    }
    lower(horizon, process.xid);
    if (&process != MyProc || own == OwnSnapshots::in_use) lower(horizon, process.xmin);
  }
  LWLockRelease(ProcArrayLock);
  follow_standbys(ended_below, now);
  const std::uint64_t of_standbys = coordinator->horizon_of_standbys;
  return of_standbys != 0 ? std::min(horizon, of_standbys) : horizon;
}

std::uint64_t horizon(OwnSnapshots own) {
  Horizon& known = coordinator->horizons.at(MyDatabaseId % coordinator->horizons.size());
  const Deadline now = Clock::now();
  if (own == OwnSnapshots::in_use) {
    const Locked locked(coordinator, LW_SHARED);
    if (known.database == MyDatabaseId && now < known.expires) return known.value;
  }
  const Locked locked(coordinator);
  known = {MyDatabaseId, now + kHorizonInterval, compute_horizon(now, own)};
  return known.value;
}

// As the loop of a STABLE function has, which an old cursor may be calling.
bool may_have_callers_snapshot(const PortalData& portal) {
  return portal.name[0] != '\0' && portal.creation_time == GetCurrentStatementStartTimestamp();
}

// No other snapshot is older than the portal or the transaction that it was taken for.
std::optional<Deadline> start_of_snapshots() {
  if (Transaction::find<Imported>() != nullptr) return std::nullopt;
  TimestampTz since = GetCurrentTransactionStartTimestamp();
  if (!IsolationUsesXactSnapshot() && ActivePortal != nullptr) {
    if (last_started.is_active()) {
      since = std::max(since, last_started.started);
    } else if (!may_have_callers_snapshot(*ActivePortal)) {
      since = std::max(since, ActivePortal->creation_time);
    }
  }
  return Clock::now() -
         std::chrono::microseconds{std::max<TimestampTz>(GetCurrentTimestamp() - since, 0)};
}

}  // namespace

remote::Moment moment_of(const SnapshotData* snapshot) {
  const std::uint64_t next = pg_call(ReadNextFullTransactionId).value;
  remote::Moment moment{widen(snapshot->xmin, next), widen(snapshot->xmax, next)};
  moment.of_standby = snapshot->takenDuringRecovery;
  // A standby cannot tell transactions from subtransactions, and lists all as the latter.
  if (moment.of_standby) {
    moment.running.assign(snapshot->subxip, snapshot->subxip + snapshot->subxcnt);
  } else {
    moment.running.assign(snapshot->xip, snapshot->xip + snapshot->xcnt);
    moment.taken_after = start_of_snapshots();
  }
  if (const TransactionId own = GetTopTransactionIdIfAny()) moment.running.push_back(own);
  std::ranges::sort(moment.running);
  return moment;
}

remote::Sender own_sender() {
  if (pg_call(RecoveryInProgress)) return {};
  return {incarnation(), GetTopFullTransactionIdIfAny().value,
          pg_call(ReadNextFullTransactionId).value, horizon(OwnSnapshots::in_use)};
}

Sql statement_for_horizon() {
  remote::Header header;
  header.operation = remote::Operation::horizon;
  header.moment = moment_of(pg_call(GetLatestSnapshot));
  header.sender = own_sender();
  header.sender.horizon = horizon(OwnSnapshots::unused);
  std::string bytes;
  header.write(bytes);
  std::string hex(2 * bytes.size(), '\0');
  pg_call(hex_encode, bytes.data(), bytes.size(), hex.data());
  return sql("SELECT cleave_internal.serve(decode({}, 'hex'))", Text{hex});
}

void note_snapshot_import(Statement& statement) {
  const char* setting = IsA(statement.tree<Node>(), VariableSetStmt)
                            ? statement.tree<VariableSetStmt>()->name
                            : nullptr;
  if (setting != nullptr && strcmp(setting, "TRANSACTION SNAPSHOT") == 0)
    Transaction::part<Imported>();
  statement.run();
}

void note_start_of_query(QueryDesc* query, int /*flags*/) {
  const PortalData* portal = ActivePortal;
  if (portal != nullptr && portal->name[0] == '\0' && portal->stmts != NIL &&
      linitial(portal->stmts) == query->plannedstmt && !last_started.is_active()) {
    last_started = {portal, portal->creation_time, GetCurrentTimestamp()};
  }
}

}  // namespace cleave::extension
