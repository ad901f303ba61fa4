// The calls of a stub's access method, made on the shard's heap and indexes. The coordinator has
// fired the triggers, and checked the constraints that need no index.

#include <array>

#include "server/bridge/version.h"
#include "server/remote/stored_row.h"
#include "server/rows/codec.h"
#include "server/rows/row_index.h"
#include "server/serve/operations.h"

extern "C" {
#include "access/genam.h"
#include "access/heapam.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/index.h"
#include "catalog/namespace.h"
#include "executor/executor.h"
#include "nodes/makefuncs.h"
#include "storage/bufmgr.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"
}

namespace cleave::server {
namespace {

using remote::get;
using remote::get_place;
using remote::Operation;
using remote::put;

Oid lock_shard(Exchange& exchange) {
  const char* schema = exchange.in.text().data();
  const char* name = exchange.in.text().data();
  const Operation operation = exchange.header.operation;
  const LOCKMODE lock = operation == Operation::read   ? AccessShareLock
                        : operation == Operation::lock ? RowShareLock
                                                       : RowExclusiveLock;
  return pg_call([&] {
    return RangeVarGetRelid(makeRangeVar(pstrdup(schema), pstrdup(name), -1), lock, false);
  });
}

class ShardAccess {
 public:
  explicit ShardAccess(Exchange& exchange)
      : exchange_(exchange),
        in_(exchange.in),
        out_(exchange.out),
        shard_(lock_shard(exchange), NoLock),
        caller_(exchange.act_as_caller()),
        codec_(shard_->rd_att),
        values_(shard_->rd_att->natts),
        state_(pg_call(CreateExecutorState)),
        slot_(pg_call(table_slot_create, shard_.get(), &state_->es_tupleTable)) {
    info_.type = T_ResultRelInfo;
    pg_call(InitResultRelInfo, &info_, shard_.get(), 0, nullptr, 0);
  }

  void close() {
    pg_call([&] {
      ExecCloseIndices(&info_);
      ExecResetTupleTable(state_->es_tupleTable, false);
      FreeExecutorState(state_);
    });
  }

  // Answers, for each row, with its place and the indexes to recheck.
  void insert() {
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

  void insert_unless_conflict() {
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

  void update() {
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

  void erase() {
    ItemPointerData place = read_stored_place();
    Snapshot crosscheck = read_crosscheck();
    const bool wait = get<bool>(in_);
    const bool moves = get<bool>(in_);
    TM_FailureData failure{};
    const TM_Result result =
        pg_call(table_tuple_delete, shard_.get(), &place, exchange_.writes_as(), nullptr,
                crosscheck, wait, &failure, moves);
    write_outcome(result, failure);
  }

  void lock() {
    ItemPointerData place = read_stored_place();
    const auto mode = get<LockTupleMode>(in_);
    const auto policy = get<LockWaitPolicy>(in_);
    const auto flags = get<std::uint8_t>(in_);
    TM_FailureData failure{};
    const TM_Result result = pg_call(table_tuple_lock, shard_.get(), &place, GetActiveSnapshot(),
                                     slot_, exchange_.writes_as(), mode, policy, flags, &failure);
    write_outcome(result, failure);
    write_row(!TTS_EMPTY(slot_));
  }

  void read() {
    ItemPointerData place = get_place(in_);
    const auto version = get<remote::Version>(in_);
    const bool mvcc =
        version == remote::Version::visible || version == remote::Version::latest_visible;
    Snapshot snapshot = mvcc                              ? exchange_.snapshot()
                        : version == remote::Version::any ? SnapshotAny
                                                          : SnapshotSelf;
    write_row(pg_call([&] {
      if (!ItemPointerIsValid(&place) ||
          ItemPointerGetBlockNumber(&place) >= RelationGetNumberOfBlocks(shard_.get())) {
        return false;
      }
      if (version == remote::Version::latest_visible) {
        TableScanDesc scan = table_beginscan_tid(shard_.get(), snapshot);
        table_tuple_get_latest_tid(scan, &place);
        table_endscan(scan);
      }
      if (version == remote::Version::live_in_chain &&
          !table_index_fetch_tuple_check(shard_.get(), &place, snapshot, nullptr)) {
        return false;
      }
      return table_tuple_fetch_row_version(shard_.get(), &place, snapshot, slot_);
    }));
  }

  // Finds the live row with a unique key, waiting for whoever is writing one.
  void probe() {
    const OpenRelation index(read_index(), RowExclusiveLock);
    std::vector<ScanKeyData> keys = read_keys(index.get());
    // The coordinator will come back to lock the row, so its version must not be pruned meanwhile.
    exchange_.header.snapshot = remote::Handle::last_probe;
    release_snapshot(remote::Handle::last_probe);
    exchange_.snapshot();
    SnapshotData dirty{};
    InitDirtySnapshot(dirty);
    write_row(pg_call([&] {
      while (true) {
        IndexScanDesc scan = begin_index_scan(shard_.get(), index.get(), &dirty, std::ssize(keys));
        index_rescan(scan, keys.data(), std::ssize(keys), nullptr, 0);
        const bool found = index_getnext_slot(scan, ForwardScanDirection, slot_);
        index_endscan(scan);
        const TransactionId writer = TransactionIdIsValid(dirty.xmin) ? dirty.xmin : dirty.xmax;
        if (!found || !TransactionIdIsValid(writer)) return found;
        if (dirty.speculativeToken != 0) {
          SpeculativeInsertionWait(dirty.xmin, dirty.speculativeToken);
        } else {
          XactLockTableWait(writer, shard_.get(), &slot_->tts_tid, XLTW_InsertIndexUnique);
        }
      }
    }));
  }

  // Makes the check that a deferrable unique constraint has put off.
  void recheck() {
    const OpenRelation index(read_index(), RowExclusiveLock);
    ItemPointerData entry = get_place(in_);
    pg_call([&] {
      ItemPointerData live = entry;
      if (!table_index_fetch_tuple_check(shard_.get(), &live, SnapshotSelf, nullptr)) return;
      table_tuple_fetch_row_version(shard_.get(), &live, SnapshotSelf, slot_);
      std::array<Datum, INDEX_MAX_KEYS> values;
      std::array<bool, INDEX_MAX_KEYS> nulls;
      IndexInfo* info = BuildIndexInfo(index.get());
      GetPerTupleExprContext(state_)->ecxt_scantuple = slot_;
      FormIndexDatum(info, slot_, state_, values.data(), nulls.data());
      index_insert(index.get(), values.data(), nulls.data(), &entry, shard_.get(),
                   UNIQUE_CHECK_EXISTING, false, info);
    });
  }

 private:
  void open_indexes(bool speculative) { pg_call(ExecOpenIndices, &info_, speculative); }

  // The heap takes an invalid block number for a request to grow.
  ItemPointerData read_stored_place() {
    const ItemPointerData place = get_place(in_);
    if (!ItemPointerIsValid(&place))
      throw Error(sqlstate::kInternal, "a row to change has no place");
    return place;
  }

  Oid read_index() {
    const std::string_view name = in_.text();
    const Oid index = pg_call(get_relname_relid, name.data(), shard_->rd_rel->relnamespace);
    if (index == InvalidOid)
      throw Error(sqlstate::kUndefinedObject, "index \"{}\" does not exist", name);
    return index;
  }

  std::vector<ScanKeyData> read_keys(Relation index) {
    std::vector<ScanKeyData> keys = equality_keys(index);
    RowValues values(std::ssize(keys));
    RowCodec(key_types(index)).read(change::Tuple::read(in_), values);
    for (int at = 0; at < values.size(); ++at) {
      keys[at].sk_argument = values.get(at).value_or(0);
      if (!values.get(at)) keys[at].sk_flags |= SK_ISNULL | SK_SEARCHNULL;
    }
    return keys;
  }

  Snapshot read_crosscheck() {
    return get<bool>(in_) ? pg_call(GetTransactionSnapshot) : InvalidSnapshot;
  }

  void read_row(TupleTableSlot* slot) {
    codec_.read(change::Tuple::read(in_), values_);
    values_.copy_to(slot->tts_values, slot->tts_isnull);
    ExecStoreVirtualTuple(slot);
  }

  void write_row(bool found) {
    put(out_, found);
    if (!found) return;
    bool is_null = false;
    const TransactionId creator = DatumGetTransactionId(
        pg_call(slot_getsysattr, slot_, MinTransactionIdAttributeNumber, &is_null));
    remote::RowStamp{slot_->tts_tid, creator, TransactionIdIsCurrentTransactionId(creator)}.write(
        out_);
    pg_call(slot_getallattrs, slot_);
    values_.copy_from(slot_->tts_values, slot_->tts_isnull);
    codec_.write(values_, out_);
  }

  void write_outcome(TM_Result result, const TM_FailureData& failure) {
    put(out_, result);
    put(out_, failure.ctid);
    put(out_, failure.traversed);
    put(out_, result == TM_SelfModified && failure.cmax == exchange_.writes_as());
  }

  void write_placement(TupleTableSlot* slot, IndexNeeds needs, bool updated) {
    put(out_, slot->tts_tid);
    put(out_, GetCurrentTransactionIdIfAny());
    write_indexes(
        needs != kNoIndexes && info_.ri_NumIndices > 0
            ? pg_call(insert_index_entries, &info_, slot, state_, needs, updated, nullptr, nullptr)
            : NIL);
    ResetPerTupleExprContext(state_);
  }

  void write_indexes(const List* indexes) {
    put<std::uint16_t>(out_, list_length(indexes));
    for (const Oid index : oids_of(indexes))
      put(out_, std::string_view{pg_call(get_rel_name, index)});
  }

  Exchange& exchange_;
  ByteReader& in_;
  std::string& out_;
  OpenRelation shard_;
  ActAs caller_;
  RowCodec codec_;
  RowValues values_;
  EState* state_;
  TupleTableSlot* slot_;
  ResultRelInfo info_{};
};

}  // namespace

void serve_row_operation(Exchange& exchange) {
  static const std::map<Operation, void (ShardAccess::*)()> kOperations{
      {Operation::insert, &ShardAccess::insert},
      {Operation::insert_unless_conflict, &ShardAccess::insert_unless_conflict},
      {Operation::update, &ShardAccess::update},
      {Operation::erase, &ShardAccess::erase},
      {Operation::lock, &ShardAccess::lock},
      {Operation::read, &ShardAccess::read},
      {Operation::probe, &ShardAccess::probe},
      {Operation::recheck, &ShardAccess::recheck}};
  ShardAccess access(exchange);
  (access.*kOperations.at(exchange.header.operation))();
  access.close();
}

}  // namespace cleave::server
