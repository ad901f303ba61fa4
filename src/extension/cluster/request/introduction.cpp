#include "extension/cluster/request/introduction.h"

#include <array>

#include "extension/cluster/node/remote_error.h"
#include "extension/cluster/request/role_changes.h"
#include "extension/cluster/transaction/transaction.h"
#include "extension/pg/invalidation.h"
#include "extension/pg/names.h"
#include "extension/pg/scope.h"
#include "extension/pg/transaction.h"

extern "C" {
#include "access/xact.h"
#include "access/xlog.h"
#include "catalog/pg_auth_members.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_database.h"
#include "replication/walreceiver.h"
#include "storage/lmgr.h"
#include "storage/proc.h"
#include "utils/syscache.h"
}

namespace cleave::extension {
namespace {

// One round of changes can uncover more, and other sessions make the same ones meanwhile.
constexpr int kMostRoleRounds = 3;
constexpr int kRoleLockPatienceMs = 100;

// Marks a transaction in which an introduction may rest on what it has written.
struct IntroducedWhileWriting {};

CatalogWatch& role_watch() {
  static CatalogWatch watch{AUTHOID, AUTHMEMMEMROLE, DATABASEOID};
  return watch;
}

// Rises whenever earlier introductions may no longer hold.
std::uint64_t role_epoch() { return role_watch().version() + undefined_objects_on_workers(); }

bool is_writing() { return GetTopTransactionIdIfAny() != InvalidTransactionId; }

bool has_changed_roles() {
  return is_writing() &&
         std::ranges::any_of(
             std::array<Oid, 3>{AuthIdRelationId, AuthMemRelationId, DatabaseRelationId},
             [](Oid id) {
               const auto catalog = OpenRelation::briefly(id, AccessShareLock);
               return CheckRelationLockedByMe(catalog.get(), RowExclusiveLock, true);
             });
}

remote::RolesByName roles_on(Link& link, const remote::RolesByName& here) {
  remote::Header header;
  header.operation = remote::Operation::roles;
  std::string request;
  header.write(request);
  for (const auto& [name, facts] : here) remote::put(request, name);
  const Reply reply = link.call(request);
  ByteReader in(reply.bytes());
  return remote::get_roles(in);
}

// The loser of a race for the same change gets one of these errors.
Sql despite_races(const std::vector<Sql>& changes) {
  std::vector<Sql> blocks;
  blocks.reserve(changes.size());
  for (const Sql& change : changes) {
    blocks.push_back(sql(
        "BEGIN {}; EXCEPTION WHEN duplicate_object OR unique_violation OR internal_error THEN END;",
        change));
  }
  return remote::do_block(Sql::join(blocks, " "));
}

// So that the caller's transaction may be read-only, and keeps nobody waiting for the new role.
// Returns false if it may be that very transaction which has changed the roles there.
bool change_at_once(const ClusterNode& node, const Sql& changes) {
  pq::Connection worker = connect_to(node, "cleave roles");
  try {
    worker.execute(
        sql("SET TRANSACTION READ WRITE; SET synchronous_commit = local; SET lock_timeout = {}; {}",
            is_writing() ? kRoleLockPatienceMs : LockTimeout, changes));
    return true;
  } catch (const Error& error) {
    const bool may_be_uncommitted =
        error.state() == sqlstate::kLockNotAvailable || error.state() == sqlstate::kUndefinedObject;
    if (!may_be_uncommitted || !is_writing()) throw;
    return false;
  }
}

// A standby may be behind, so it only adds what a role lacks there, and takes nothing away.
remote::RolesByName wanted_roles(remote::RolesByName here, const remote::RolesByName& there) {
  if (!pg_call(RecoveryInProgress)) return here;
  for (auto& [name, ours] : here) {
    if (!there.contains(name)) continue;
    remote::RoleFacts both = there.at(name);
    both.groups.merge(ours.groups);
    both.bypasses_row_security |= ours.bypasses_row_security;
    ours = std::move(both);
  }
  return here;
}

// A backup that is being recovered is a standby too, and must leave the live workers as they are.
void require_primary_in_sight(const std::string& role, const ClusterNode& node) {
  if (!pg_call(RecoveryInProgress) || pg_call(WalRcvStreaming)) return;
  throw Error(sqlstate::kWrongState, "cannot act as role \"{}\" on {}", role, node.title())
      .with_detail("The role is new there, and this standby is not streaming from the coordinator.")
      .with_hint("Read the table once on the coordinator, as that role.");
}

void change_roles(Link& link, const Sql& changes) {
  // What is not committed here must not be there.
  if (!has_changed_roles() && change_at_once(link.node(), changes)) return;
  // No savepoint is set, because the request that follows may belong to an outer level.
  join(link.node().id, Access::write, /*nest_level=*/1).send(changes).wait();
}

}  // namespace

void introduce(Oid role, Link& link) {
  static std::map<std::pair<NodeId, Oid>, std::uint64_t> introduced_in;
  const std::uint64_t epoch = role_epoch();
  std::uint64_t& last = introduced_in[{link.node().id, role}];
  if (last == epoch) return;
  const std::string name = role_name(role);
  const remote::RolesByName here = remote::roles_with_groups({name});
  remote::RolesByName there = roles_on(link, here);
  for (int round = 0; round < kMostRoleRounds; ++round) {
    const std::vector<Sql> changes = remote::role_changes(wanted_roles(here, there), there);
    if (changes.empty()) break;
    require_primary_in_sight(name, link.node());
    change_roles(link, despite_races(changes));
    there = roles_on(link, here);
  }
  remote::require_no_more_rights(name, here, there, link.node());
  if (is_writing()) Transaction::part<IntroducedWhileWriting>();
  last = epoch;
}

void doubt_introductions() {
  if (Transaction::find<IntroducedWhileWriting>() != nullptr) role_watch().note_change();
}

}  // namespace cleave::extension
