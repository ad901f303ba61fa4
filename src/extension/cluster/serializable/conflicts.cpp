#include "extension/cluster/serializable/conflicts.h"

#include "extension/catalog/lookup.h"
#include "extension/cluster/serializable/writers.h"
#include "extension/pg/transaction.h"

extern "C" {
#include "access/xact.h"
#include "catalog/pg_class.h"
#include "storage/predicate.h"
#include "utils/snapmgr.h"
}

// A reader takes its predicate lock and then looks for writers. A writer goes on record and then
// looks for locks. So of two that race, at least one finds the other.
namespace cleave::extension {
namespace {

// A key is locked as a page. Every reader of a key locks this page too, for the writers that do
// not know their keys.
constexpr BlockNumber kAnyKey = 0;
constexpr std::size_t kMostKeysRead = 1024;

BlockNumber page_of(RowHash key) {
  return 1 + static_cast<BlockNumber>(static_cast<std::uint64_t>(key) % MaxBlockNumber);
}

// Locks are on the table, since one for each shard would soon fill the server's memory for them.
// Its own descriptor will not do: having no files, it names no database.
RelationData lock_target(Relation relation) {
  RelationData target = *relation;
  if (const std::optional<Shard> shard = find_shard(relation->rd_id)) target.rd_id = shard->table;
  return target;
}

// What is locked, and has been searched for writers. Neither is undone with a savepoint.
struct TrackedReads {
  std::set<Oid> tables;
  std::map<Oid, std::set<RowHash>> keys;
};

}  // namespace

bool conflicts_are_tracked() { return IsolationIsSerializable() && FirstSnapshotSet; }

void track_read(Relation relation, std::optional<RowHash> key) {
  if (!conflicts_are_tracked()) return;
  Snapshot snapshot = pg_call(GetTransactionSnapshot);
  RelationData target = lock_target(relation);
  if (!pg_call(CheckForSerializableConflictOutNeeded, &target, snapshot)) return;

  auto& reads = Transaction::part<TrackedReads>();
  std::set<RowHash>& keys = reads.keys[target.rd_id];
  if (reads.tables.contains(target.rd_id) || (key && keys.contains(*key))) return;
  if (keys.size() == kMostKeysRead) key.reset();
  pg_call([&] {
    if (!key) return PredicateLockRelation(&target, snapshot);
    PredicateLockPage(&target, kAnyKey, snapshot);
    PredicateLockPage(&target, page_of(*key), snapshot);
  });
  for_each_unseen_writer({target.rd_id, key}, snapshot, [&](TransactionId writer) {
    pg_call(CheckForSerializableConflictOut, &target, writer, snapshot);
  });
  if (key) {
    keys.insert(*key);
  } else {
    reads.tables.insert(target.rd_id);
  }
}

void track_write(Relation relation, std::optional<RowHash> key) {
  if (!conflicts_are_tracked()) return;
  RelationData target = lock_target(relation);
  record_writer({target.rd_id, key});
  // A reference table's pages are real, and the server has checked those that were written.
  const BlockNumber unknown = target.rd_id != relation->rd_id ? kAnyKey : InvalidBlockNumber;
  pg_call(CheckForSerializableConflictIn, &target, nullptr, key ? page_of(*key) : unknown);
}

void track_dropped_stub(const ObjectEvent& event) {
  if (!conflicts_are_tracked() || event.type != OAT_DROP || event.catalog != RelationRelationId ||
      event.column != 0) {
    return;
  }
  pg_entry([&] {
    if (node_of_stub(event.id)) track_write(OpenRelation(event.id, NoLock).get());
  });
}

}  // namespace cleave::extension
