#include "extension/upkeep/membership/errands.h"

#include <array>
#include <ctime>

#include "extension/catalog/server_notes.h"
#include "extension/cluster/node/directory.h"
#include "extension/cluster/node/seat.h"
#include "extension/cluster/transaction/commit_gate.h"
#include "extension/cluster/transaction/standbys.h"
#include "extension/pg/process/background.h"
#include "extension/pg/transaction.h"
#include "extension/pg/version.h"
#include "extension/upkeep/membership/role_alignment.h"

extern "C" {
#include "access/xact.h"
#include "access/xlog.h"
#include "storage/lock.h"
}

namespace cleave::extension {
namespace {

using Task = Errand::Task;

constexpr std::array<std::string_view, 5> kTaskNames{"commit", "roll back", "drop copy",
                                                     "drop database", "align role"};
constexpr Milliseconds kPause{5};

// The ids of those that the current transaction has left.
struct LeftHere : std::set<std::string> {};

std::string key_of(const Errand& errand) { return "errand " + errand.id; }

// The view cleave.errands reads these fields too.
ServerNote note_of(const Errand& errand) {
  const WorkerDatabase& worker = errand.worker;
  ServerNote note{
      key_of(errand),
      {std::string{kTaskNames.at(static_cast<std::size_t>(errand.task))}, worker.node.host,
       std::to_string(worker.node.port), worker.name, std::to_string(errand.since),
       worker.is_ours ? worker.cluster : "", std::to_string(worker.node.id.value()), errand.id}};
  note.fields.insert(note.fields.end(), errand.arguments.begin(), errand.arguments.end());
  return note;
}

// A task of a later release is left for that.
std::vector<Errand> all_errands() {
  constexpr int kFirstArgument = 8;
  std::vector<Errand> errands;
  for (const ServerNote& note : read_notes("errand ")) {
    const auto* task = std::ranges::find(kTaskNames, note.fields.at(0));
    if (task == kTaskNames.end()) continue;
    const Row row({note.fields.begin(), note.fields.end()});
    Errand& errand = errands.emplace_back(
        static_cast<Task>(task - kTaskNames.begin()),
        WorkerDatabase{{row.get<NodeId>(6), note.fields.at(1), row.get<int>(2), 0},
                       note.fields.at(3),
                       note.fields.at(5)},
        std::vector(note.fields.begin() + kFirstArgument, note.fields.end()));
    errand.since = row.get<std::int64_t>(4);
    errand.id = note.fields.at(7);
  }
  std::ranges::stable_sort(errands, {}, &Errand::task);
  return errands;
}

// The transaction that leaves an errand ahead holds `outcome`. Whoever runs one holds `turn`.
enum class Purpose : std::uint8_t { outcome, turn };

LOCKTAG lock_of(const Errand& errand, Purpose purpose) {
  // The server's own advisory locks are of kinds 1 and 2, and belong to a database.
  const std::uint16_t kind = 0xC1EA + static_cast<std::uint16_t>(purpose);
  const std::uint64_t key = std::hash<std::string>{}(errand.id);
  LOCKTAG tag;
  SET_LOCKTAG_ADVISORY(tag, InvalidOid, static_cast<std::uint32_t>(key >> 32U),
                       static_cast<std::uint32_t>(key), kind);
  return tag;
}

bool is_undecided(const Errand& errand) {
  const LOCKTAG lock = lock_of(errand, Purpose::outcome);
  if (pg_call(LockAcquire, &lock, ShareLock, /*sessionLock=*/false, /*dontWait=*/true) ==
      LOCKACQUIRE_NOT_AVAIL) {
    return true;
  }
  pg_call(LockRelease, &lock, ShareLock, /*sessionLock=*/false);
  return false;
}

// In this order: a transaction that has let go of its errand has withdrawn it, or never will.
std::vector<Errand> decided_errands() {
  std::set<std::string> decided;
  for (const Errand& errand : all_errands()) {
    if (!is_undecided(errand)) decided.insert(errand.id);
  }
  std::vector<Errand> errands = all_errands();
  std::erase_if(errands, [&](const Errand& errand) { return !decided.contains(errand.id); });
  return errands;
}

// A failover would undo what the standbys lack, so no worker may act on it yet.
void await_standbys() {
  const Lsn flushed{pg_call(GetFlushRecPtr, nullptr)};
  while (!standbys_have(flushed)) latch_waiter().sleep_until(after(kPause));
}

// What that session was sent may still be under way.
pq::Connection lobby_after_session(const Errand& errand) {
  pq::Connection lobby = connect_to_lobby(errand.worker, {});
  while (!lobby
              .query(sql("SELECT pg_terminate_backend(pid) FROM pg_stat_activity"
                         " WHERE application_name = {}",
                         Text{errand.application()}))
              .empty()) {
    latch_waiter().sleep_until(after(kPause));
  }
  return lobby;
}

void end_prepared(const Errand& errand, const Sql& verb) {
  const Text name{errand.transaction()};
  for (const std::string& database : lobby_after_session(errand).values<std::string>(
           sql("SELECT database FROM pg_prepared_xacts WHERE gid = {}", name))) {
    connect_to_server(errand.worker, database).execute(sql("{} PREPARED {}", verb, name));
  }
}

void align_role(const Errand& errand) {
  pq::Connection lobby = connect_to_lobby(errand.worker, {});
  if (!errand.arguments.empty()) lobby.execute(RoleChange::from(errand.arguments).statement());
  drop_roles_set_aside(errand.worker, lobby);
}

void perform(const Errand& errand) {
  switch (errand.task) {
    case Task::commit:
      return end_prepared(errand, sql("COMMIT"));
    case Task::roll_back:
      return end_prepared(errand, sql("ROLLBACK"));
    case Task::drop_copy:
      return lobby_after_session(errand).execute(
          sql("DROP DATABASE IF EXISTS {} (FORCE)", Identifier{errand.copy()}));
    case Task::drop_database:
      return drop_worker_database(errand.worker);
    case Task::align_role:
      return align_role(errand);
  }
}

bool is_left_here(const std::string& id) {
  const auto* left = Transaction::find<LeftHere>();
  return left != nullptr && left->contains(id);
}

bool is_at(const Errand& errand, const ClusterNode& server) {
  return errand.worker.node.host == server.host && errand.worker.node.port == server.port;
}

Errand moved(Errand errand, const ClusterNode& to) {
  errand.worker.node.host = to.host;
  errand.worker.node.port = to.port;
  return errand;
}

// A server that has left every cluster may well be gone, and its roles no longer matter.
bool is_pointless(const Errand& errand) {
  return errand.task == Task::align_role &&
         std::ranges::none_of(listed_workers(),
                              [&](const ListedNode& worker) { return is_at(errand, worker.node); });
}

// The longer the newest has waited, the less likely is its server to be back in a moment.
Duration delay_for(const std::vector<Errand>& errands) {
  const std::int64_t latest = std::ranges::max(errands, {}, &Errand::since).since;
  return std::chrono::seconds{std::clamp<std::int64_t>((std::time(nullptr) - latest) / 20, 1, 60)};
}

void run_errands() {
  if (!claim_job(kErrands)) return;
  connect_process(std::nullopt);
  std::vector<Errand> errands;
  in_transaction([&] { errands = decided_errands(); });
  std::set<std::pair<std::string, int>> held_up;
  for (const Errand& errand : errands) {
    const std::pair server{errand.worker.node.host, errand.worker.node.port};
    if (held_up.contains(server)) continue;
    try {
      in_transaction([&] {
        run_errand(errand);
        withdraw_errand(errand);
      });
    } catch (const Error& error) {
      in_transaction([&] {
        if (is_pointless(errand)) withdraw_errand(errand);
      });
      report(LOG,
             fmt::format("cleave's errand \"{}\" failed on {}, and is tried again",
                         note_of(errand).fields.front(), errand.worker.node.title()),
             fmt::format("{}. {}", error.message(), error.detail()), error.hint());
      // A database is looked for by its name, which a prepared transaction may change.
      if (errand.task <= Task::roll_back || error.detail().ends_with("timed out")) {
        held_up.insert(server);
      }
    }
  }
  // First, so that the request for an errand that the next look misses is not lost.
  forget_job(kErrands);
  in_transaction([&] { errands = all_errands(); });
  if (errands.empty()) return;
  ask_of_job(kErrands, {});
  postpone_job(kErrands, delay_for(errands));
}

}  // namespace

Errand::Errand(Task what, WorkerDatabase where, std::vector<std::string> with)
    : task(what), worker(std::move(where)), arguments(std::move(with)), since(std::time(nullptr)) {
  id = random_token();
}

void leave_errand(const Errand& errand) {
  Transaction::part<LeftHere>().insert(errand.id);
  add_note(note_of(errand));
  ForceSyncCommit();
}

void leave_errand_ahead(const Errand& errand) {
  const LOCKTAG lock = lock_of(errand, Purpose::outcome);
  pg_call(LockAcquire, &lock, ExclusiveLock, /*sessionLock=*/false, /*dontWait=*/false);
  Transaction::part<LeftHere>().insert(errand.id);
  add_note_at_once(note_of(errand));
  if (commit_awaits_standbys()) await_standbys();
}

void withdraw_errand(const Errand& errand) { delete_note(key_of(errand)); }

std::vector<Errand> errands_at(const ClusterNode& server) {
  std::vector<Errand> errands = decided_errands();
  std::erase_if(errands, [&](const Errand& errand) { return !is_at(errand, server); });
  return errands;
}

void catch_up_with(const ClusterNode& server) {
  for (const Errand& errand : errands_at(server)) {
    if (errand.task == Task::align_role || is_left_here(errand.id)) continue;
    try {
      run_errand(errand);
    } catch (const Error&) {
      // A database that stays matters only to a caller that needs its name, and finds it taken.
      if (errand.task <= Task::roll_back) throw;
    }
  }
}

void complete_commits_at(const ClusterNode& before, const ClusterNode& now) {
  for (const Errand& errand : errands_at(before)) {
    if (errand.task <= Task::roll_back) run_errand(moved(errand, now));
  }
}

void redirect_errands(const ClusterNode& before, const ClusterNode& now) {
  for (const Errand& errand : errands_at(before)) {
    withdraw_errand(errand);
    leave_errand(moved(errand, now));
  }
}

void run_errand(const Errand& errand) {
  const bool is_final = errand.task == Task::commit || errand.task == Task::drop_database;
  if (is_final && (commit_awaits_standbys() || is_background_process())) await_standbys();
  const LOCKTAG lock = lock_of(errand, Purpose::turn);
  pg_call(LockAcquire, &lock, ExclusiveLock, /*sessionLock=*/false, /*dontWait=*/false);
  // The commit that left it may have come after a restore point that the worker is yet to get.
  await_open_commit_gate();
  perform(errand);
  pg_call(LockRelease, &lock, ExclusiveLock, /*sessionLock=*/false);
}

Error cannot_prepare() {
  return Error(sqlstate::kNotSupported, "cannot prepare a transaction that has used other nodes")
      .with_detail("Its changes to databases or roles must reach the workers.")
      .with_hint("Use COMMIT, which is atomic across nodes.");
}

void refuse_prepare_with_errands() {
  if (Transaction::find<LeftHere>() != nullptr) throw cannot_prepare();
}

void wake_errands() {
  if (Transaction::find<LeftHere>() == nullptr) return;
  try {
    postpone_job(kErrands, {});
    ask_of_job(kErrands, {});
  } catch (const Error& error) {
    report(WARNING, "cleave's errands wait for the next restart", error.message());
  }
}

void resume_errands() {
  if (!all_errands().empty()) ask_of_job(kErrands, {});
}

void start_errands() {
  BackgroundWorkerHandle* handle =
      start_process(describe_process("cleave_run_errands", "cleave errands"));
  handle != nullptr ? pfree(handle) : note_starved(kErrands);
}

}  // namespace cleave::extension

extern "C" PGDLLEXPORT void cleave_run_errands(Datum /*unused*/) {
  cleave::extension::pg_entry(cleave::extension::run_errands);
}
