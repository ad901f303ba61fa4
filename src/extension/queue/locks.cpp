#include "extension/queue/locks.h"

#include "extension/pg/scope.h"

extern "C" {
#include "catalog/partition.h"
#include "catalog/pg_class.h"
#include "storage/lmgr.h"
#include "storage/lock.h"
#include "utils/lsyscache.h"
}

namespace cleave::extension {
namespace {

// Two statements that change a table may both close its gate, so they wait for each other only
// where they would on a plain table.
constexpr LOCKMODE kPassing = RowExclusiveLock;
constexpr LOCKMODE kClosed = ShareLock;

// The server's own advisory locks are of kinds 1 and 2.
constexpr std::uint16_t kGateKind = 0xC1E0;
constexpr std::uint16_t kLaneKind = 0xC1E1;
constexpr std::uint16_t kRestoreKind = 0xC1E2;

bool holds_restored_batches = false;

Oid root_of_tree(Oid table) {
  if (!pg_call(get_rel_relispartition, table)) return table;
  const std::vector<Oid> ancestors = oids_of(pg_call(get_partition_ancestors, table));
  return ancestors.empty() ? table : ancestors.back();
}

LOCKTAG gate_of_root(Oid root) {
  LOCKTAG tag;
  SET_LOCKTAG_OBJECT(tag, MyDatabaseId, RelationRelationId, root, kGateKind);
  return tag;
}

std::vector<LOCKTAG> gates_of(const std::set<Oid>& tables) {
  std::set<Oid> roots;
  for (const Oid table : tables) roots.insert(root_of_tree(table));
  std::vector<LOCKTAG> gates(roots.size());
  std::ranges::transform(roots, gates.begin(), gate_of_root);
  return gates;
}

LOCKTAG advisory_tag(std::uint16_t kind, Lane lane = {}) {
  LOCKTAG tag;
  SET_LOCKTAG_ADVISORY(tag, MyDatabaseId, lane.node.value(), lane.table, kind);
  return tag;
}

bool try_to_acquire(const LOCKTAG& tag, LOCKMODE mode) {
  return pg_call(LockAcquire, &tag, mode, /*sessionLock=*/false, /*dontWait=*/true) !=
         LOCKACQUIRE_NOT_AVAIL;
}

void acquire_tag(const LOCKTAG& tag, LOCKMODE mode, bool for_session = false) {
  pg_call(LockAcquire, &tag, mode, for_session, /*dontWait=*/false);
}

void release_tag(const LOCKTAG& tag, LOCKMODE mode, bool for_session = false) {
  pg_call(LockRelease, &tag, mode, for_session);
}

}  // namespace

bool try_to_pass_gate(Oid table) {
  return try_to_acquire(gate_of_root(root_of_tree(table)), kPassing);
}

void pass_gate(Oid table) { acquire_tag(gate_of_root(root_of_tree(table)), kPassing); }

void close_gates(const std::set<Oid>& tables) {
  for (const LOCKTAG& gate : gates_of(tables)) acquire_tag(gate, kClosed);
}

void run_behind_closed_gates(const std::set<Oid>& tables, const std::function<void()>& statement) {
  const std::vector<LOCKTAG> gates = gates_of(tables);
  for (const LOCKTAG& gate : gates) acquire_tag(gate, kClosed, /*for_session=*/true);
  statement();
  for (const LOCKTAG& gate : gates) release_tag(gate, kClosed, /*for_session=*/true);
}

bool try_to_lock_lane(Lane lane) {
  return try_to_acquire(advisory_tag(kLaneKind, lane), ExclusiveLock);
}

void lock_lane_and_table(Lane lane) {
  while (true) {
    pg_call(LockRelationOid, lane.table, RowExclusiveLock);
    if (try_to_lock_lane(lane)) return;
    pg_call(UnlockRelationOid, lane.table, RowExclusiveLock);
    acquire_tag(advisory_tag(kLaneKind, lane), ExclusiveLock);
    if (pg_call(ConditionalLockRelationOid, lane.table, RowExclusiveLock)) return;
    release_tag(advisory_tag(kLaneKind, lane), ExclusiveLock);
  }
}

void hold_restored_batches() {
  if (holds_restored_batches) return;
  acquire_tag(advisory_tag(kRestoreKind), RowExclusiveLock, /*for_session=*/true);
  holds_restored_batches = true;
}

void release_restored_batches() {
  if (std::exchange(holds_restored_batches, false))
    release_tag(advisory_tag(kRestoreKind), RowExclusiveLock, /*for_session=*/true);
}

bool awaits_end_of_restore(Lane lane) {
  if (lane.node != kCoordinator) return false;
  if (holds_restored_batches || !try_to_acquire(advisory_tag(kRestoreKind), ShareLock)) return true;
  release_tag(advisory_tag(kRestoreKind), ShareLock);
  return false;
}

}  // namespace cleave::extension
