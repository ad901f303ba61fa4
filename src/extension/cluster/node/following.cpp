#include "extension/cluster/node/following.h"

#include <csignal>

#include "extension/catalog/server_notes.h"
#include "extension/cluster/node/claim.h"
#include "extension/pg/function.h"
#include "extension/pg/process/background.h"
#include "extension/pg/shared.h"
#include "extension/pg/version.h"

extern "C" {
#include "access/parallel.h"
#include "access/xact.h"
#include "access/xlog.h"
#include "storage/ipc.h"
#include "storage/lock.h"
#include "storage/proc.h"
#include "utils/guc.h"
#include "utils/pg_lsn.h"
}

namespace cleave::extension {
namespace {

using Standing = Claim::Standing;

char* claim_of_session = nullptr;

std::size_t hash_of(const std::string& text) { return std::hash<std::string>{}(text); }

// A backend that a coordinator has opened.
struct Visitor {
  int pid = 0;
  std::size_t cluster = 0;
  // The run, or the seat that a standby gave.
  std::size_t server = 0;
};

const Shared<Visitor> visitors{"cleave visitors", []() -> std::size_t { return MaxBackends; }};

void set_own_visit(const Visitor& visitor) {
  const Locked locked(visitors);
  visitors.all()[number_of(MyProc)] = visitor;
}

std::string key_of_coordinator(const std::string& cluster) { return "coordinator " + cluster; }
std::string key_of_pass(const std::string& cluster) { return "pass " + cluster; }

std::optional<std::vector<std::string>> fields_of(const std::string& key) {
  for (const ServerNote& note : read_notes(key)) {
    if (note.key == key) return note.fields;
  }
  return std::nullopt;
}

struct Followed {
  std::string seat;
  std::string run;
  Lsn mark;

  bool operator==(const Followed&) const = default;
};

std::optional<Followed> followed_in(const std::string& cluster) {
  const auto fields = fields_of(key_of_coordinator(cluster));
  if (!fields) return std::nullopt;
  return Followed{fields->at(0), fields->at(1), Lsn::parse(fields->at(2))};
}

// That of the restore point at which this server's recovery has ended.
std::optional<std::string> valid_pass(const std::string& cluster) {
  const auto fields = fields_of(key_of_pass(cluster));
  if (!fields || fields->at(1) == fmt::format("{:08X}", pg_call(GetWALInsertionTimeLine))) {
    return std::nullopt;
  }
  return fields->at(0);
}

void require_admitted(const Claim& claim) {
  constexpr SqlState kConnectionRejected{"08004"};
  const std::optional<Followed> followed = followed_in(claim.cluster);
  if (!followed && claim.standing != Standing::copy) return;
  const bool has_seat = followed && followed->seat == claim.seat;
  if (claim.standing == Standing::standby) {
    if (has_seat) return;
  } else if ((followed && (followed->run == claim.run || followed->run == claim.pass)) ||
             (has_seat && claim.start >= followed->mark) ||
             valid_pass(claim.cluster) == claim.pass) {
    return;
  }
  throw Error(kConnectionRejected, "{}", kRefusal)
      .with_detail("The server that connects {}.",
                   has_seat ? kWentBack : "is a copy of that one, or has been replaced by it")
      .with_hint("{}", kHowToTakeOver);
}

// In this order: whoever takes over after the look at the notes finds this session.
void receive(const Claim& claim) {
  pg_call(
      on_shmem_exit, [](int /*code*/, Datum /*unused*/) { set_own_visit({}); }, 0);
  set_own_visit({MyProcPid, hash_of(claim.cluster),
                 hash_of(claim.standing == Standing::standby ? claim.seat : claim.run)});
  require_admitted(claim);
}

// A standby of the worker is turned away by the coordinator itself.
bool check_claim(char** text, void** /*extra*/, GucSource source) {
  if (source == PGC_S_CLIENT && !IsParallelWorker() && MyDatabaseId != InvalidOid &&
      IsTransactionState() && !RecoveryInProgress()) {
    pg_entry([&] { receive(Claim::parse(*text)); });
  }
  return true;
}

void take_turn_on(const std::string& cluster) {
  // The server's own advisory locks are of kinds 1 and 2, and belong to a database.
  constexpr std::uint16_t kKind = 0xC1EF;
  LOCKTAG tag;
  SET_LOCKTAG_ADVISORY(tag, InvalidOid, static_cast<std::uint32_t>(hash_of(cluster)), 0, kKind);
  pg_call(LockAcquire, &tag, ExclusiveLock, /*sessionLock=*/false, /*dontWait=*/false);
}

void follow(const Claim& claim, Lsn mark) {
  if (valid_pass(claim.cluster)) delete_note(key_of_pass(claim.cluster));
  if (followed_in(claim.cluster) == Followed{claim.seat, claim.run, mark}) return;
  delete_note(key_of_coordinator(claim.cluster));
  add_note({key_of_coordinator(claim.cluster), {claim.seat, claim.run, mark.text()}});
}

std::vector<int> visitors_from_others(const std::string& cluster, const Followed& followed) {
  std::vector<int> pids;
  const Locked locked(visitors, LW_SHARED);
  for (const Visitor& each : visitors.all()) {
    if (each.pid != 0 && each.cluster == hash_of(cluster) && each.server != hash_of(followed.run) &&
        each.server != hash_of(followed.seat)) {
      pids.push_back(each.pid);
    }
  }
  return pids;
}

Sql deletion_of(const Sql& condition) {
  return sql("DELETE FROM pg_shseclabel WHERE classoid = 0 AND {}", condition);
}

Text provider_of(const std::string& key) { return {"cleave " + key}; }

}  // namespace

void define_claim_setting() {
  pg_call(DefineCustomStringVariable, kClaimSetting,
          "The server that has opened this session as its coordinator.", nullptr, &claim_of_session,
          "", PGC_BACKEND, GUC_NOT_IN_SAMPLE | GUC_DISALLOW_IN_FILE | GUC_NO_SHOW_ALL, check_claim,
          nullptr, nullptr);
}

Sql statement_to_offer_pass(const std::string& cluster, const std::string& pass) {
  const Text provider = provider_of(key_of_pass(cluster));
  return sql(R"({}; INSERT INTO pg_shseclabel VALUES (0, 0, {},
                    '{{"' || {} || '","' || left(pg_walfile_name(pg_current_wal_lsn()), 8) || '"}}'))",
             deletion_of(sql("provider = {}", provider)), provider, Text{pass});
}

Sql statement_to_withdraw_pass(const std::string& pass) {
  return deletion_of(sql("starts_with(provider, {}) AND strpos(label, {}) > 0",
                         provider_of(key_of_pass("")), Text{pass}));
}

Sql statement_to_forget_coordinator(const std::string& cluster) {
  return deletion_of(sql("provider IN ({}, {})", provider_of(key_of_coordinator(cluster)),
                         provider_of(key_of_pass(cluster))));
}

// The session's own coordinator reports how far its WAL has come.
CLEAVE_FUNCTION(cleave_hear_coordinator) {
  const Claim claim = Claim::parse(claim_of_session);
  take_turn_on(claim.cluster);
  require_admitted(claim);
  follow(claim, Lsn{DatumGetLSN(call.datum(0))});
  return kVoid;
}

CLEAVE_FUNCTION(cleave_follow_coordinator) {
  const Claim claim = Claim::parse(call.bytes(0));
  take_turn_on(claim.cluster);
  follow(claim, Lsn{DatumGetLSN(call.datum(1))});
  return kVoid;
}

// Call once the new coordinator is committed, so that none of them comes back.
CLEAVE_FUNCTION(cleave_dismiss_other_coordinators) {
  const std::string cluster = call.text(0);
  while (const std::optional<Followed> followed = followed_in(cluster)) {
    const std::vector<int> pids = visitors_from_others(cluster, *followed);
    if (pids.empty()) break;
    for (const int pid : pids) kill(pid, SIGTERM);
    latch_waiter().sleep_until(after(Milliseconds{5}));
  }
  return kVoid;
}

}  // namespace cleave::extension
