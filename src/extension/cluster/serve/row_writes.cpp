// The operations that change a shard's rows.

#include "extension/cluster/node/stored_row.h"
#include "extension/cluster/serve/shard_access.h"

extern "C" {
#include "access/heapam.h"
#include "access/xact.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"
}

namespace cleave::extension {

using remote::get;
using remote::put;

void ShardAccess::insert() {
  std::vector<TupleTableSlot*> slots;
  // Each slot would pin the shard's own descriptor, and so many pins of one thing are slow.
  TupleDesc columns = pg_call(CreateTupleDescCopy, shard_->rd_att);
  while (!in_.done()) {
    slots.push_back(slots.empty() ? slot_
                                  : pg_call(ExecAllocTableSlot, &state_->es_tupleTable, columns,
                                            slot_->tts_ops));
    read_row(slots.back());
  }
  const CommandId command = exchange_.writes_as();
  open_indexes(false);
  pg_call([&] {
    if (slots.size() == 1) return table_tuple_insert(shard_.get(), slot_, command, 0, nullptr);
    table_multi_insert(shard_.get(), slots.data(), std::ssize(slots), command, 0, nullptr);
  });
  for (TupleTableSlot* slot : slots) write_placement(slot, kAllIndexes, /*updated=*/false);
}

void ShardAccess::insert_unless_conflict() {
  // An empty list would stand for every index.
  List* arbiters = pg_call(lappend_oid, NIL, InvalidOid);
  for (auto left = get<std::uint16_t>(in_); left > 0; --left) {
    arbiters = pg_call(lappend_oid, arbiters, read_index());
  }
  read_row(slot_);
  const CommandId command = exchange_.writes_as();
  open_indexes(true);
  bool conflict = false;
  List* doubtful = pg_call([&] {
    const TransactionId xid = GetCurrentTransactionId();
    const std::uint32_t token = SpeculativeInsertionLockAcquire(xid);
    table_tuple_insert_speculative(shard_.get(), slot_, command, 0, nullptr, token);
    List* indexes =
        insert_index_entries(&info_, slot_, state_, kAllIndexes, false, &conflict, arbiters);
    table_tuple_complete_speculative(shard_.get(), slot_, token, !conflict);
    SpeculativeInsertionLockRelease(xid);
    return indexes;
  });
  put(out_, !conflict);
  put(out_, slot_->tts_tid);
  put(out_, GetCurrentTransactionIdIfAny());
  write_indexes(doubtful);
}

void ShardAccess::update() {
  ItemPointerData place = read_stored_place();
  Snapshot crosscheck = read_crosscheck();
  const bool wait = get<bool>(in_);
  read_row(slot_);
  TM_FailureData failure{};
  LockTupleMode mode = LockTupleExclusive;
  IndexNeeds needs = kNoIndexes;
  const TM_Result result =
      pg_call(table_tuple_update, shard_.get(), &place, slot_, exchange_.writes_as(), nullptr,
              crosscheck, wait, &failure, &mode, &needs);
  write_outcome(result, failure);
  put(out_, mode);
  if (result != TM_Ok) return;
  if (needs != kNoIndexes) open_indexes(false);
  write_placement(slot_, needs, /*updated=*/true);
}

void ShardAccess::erase() {
  ItemPointerData place = read_stored_place();
  Snapshot crosscheck = read_crosscheck();
  const bool wait = get<bool>(in_);
  const bool moves = get<bool>(in_);
  TM_FailureData failure{};
  const TM_Result result = pg_call(table_tuple_delete, shard_.get(), &place, exchange_.writes_as(),
                                   nullptr, crosscheck, wait, &failure, moves);
  write_outcome(result, failure);
}

void ShardAccess::open_indexes(bool speculative) { pg_call(ExecOpenIndices, &info_, speculative); }

Snapshot ShardAccess::read_crosscheck() {
  if (!get<bool>(in_)) return InvalidSnapshot;
  // A row that an earlier command of this transaction made is no concurrent one.
  exchange_.header.sees_below = exchange_.header.writes_as;
  return exchange_.snapshot();
}

void ShardAccess::read_row(TupleTableSlot* slot) {
  codec_.read(change::Tuple::read(in_), values_);
  values_.copy_to(slot->tts_values, slot->tts_isnull);
  ExecStoreVirtualTuple(slot);
}

void ShardAccess::write_placement(TupleTableSlot* slot, IndexNeeds needs, bool updated) {
  put(out_, slot->tts_tid);
  put(out_, GetCurrentTransactionIdIfAny());
  write_indexes(
      needs != kNoIndexes && info_.ri_NumIndices > 0
          ? pg_call(insert_index_entries, &info_, slot, state_, needs, updated, nullptr, nullptr)
          : NIL);
  ResetPerTupleExprContext(state_);
}

void ShardAccess::write_indexes(const List* indexes) {
  put<std::uint16_t>(out_, list_length(indexes));
  for (const Oid index : oids_of(indexes))
    put(out_, std::string_view{pg_call(get_rel_name, index)});
}

}  // namespace cleave::extension
