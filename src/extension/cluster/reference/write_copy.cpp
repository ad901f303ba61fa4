// A worker's side of a change to a reference table. The coordinator has enforced the constraints
// and holds the row locks, so rows go straight into the heap and its indexes.

#include <array>

#include "core/base/back_off.h"
#include "extension/cluster/node/nodes.h"
#include "extension/pg/function.h"
#include "extension/pg/names.h"
#include "extension/pg/process/background.h"
#include "extension/pg/system_row.h"
#include "extension/pg/tuple/codec.h"
#include "extension/pg/tuple/index_keys.h"
#include "extension/pg/version.h"

extern "C" {
#include "access/genam.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/index.h"
#include "executor/executor.h"
#include "utils/acl.h"
#include "utils/snapmgr.h"
}

namespace cleave::extension {
namespace {

class CopyWriter {
 public:
  explicit CopyWriter(Oid table)
      : table_(table, RowExclusiveLock),
        codec_(table_->rd_att),
        values_(table_->rd_att->natts),
        state_(pg_call(CreateExecutorState)),
        slot_(pg_call(table_slot_create, table_.get(), &state_->es_tupleTable)) {
    InitDirtySnapshot(dirty_);
    for (const Oid id : oids_of(pg_call(RelationGetIndexList, table_.get()))) {
      OpenRelation index(id, RowExclusiveLock);
      IndexInfo* info = pg_call(BuildIndexInfo, index.get());
      if (!info->ii_ReadyForInserts) continue;
      indexes_.push_back(
          {std::move(index), info, pg_call(ExecPrepareQual, info->ii_Predicate, state_)});
    }
  }

  // After an error the abort does this instead.
  void close() {
    for (const Index& index : indexes_) pg_call(end_inserts, index.relation.get(), index.info);
    pg_call(ExecResetTupleTable, state_->es_tupleTable, false);
    pg_call(FreeExecutorState, state_);
  }

  // A key may be there twice until the old row is erased, so uniqueness is not checked.
  void insert(change::Tuple row) {
    scratch_.reset();
    const AllocateIn in_scratch(scratch_);
    codec_.read(row, values_);
    pg_call([&] {
      std::array<Datum, INDEX_MAX_KEYS> entry;
      std::array<bool, INDEX_MAX_KEYS> nulls;
      ExecClearTuple(slot_);
      values_.copy_to(slot_->tts_values, slot_->tts_isnull);
      simple_table_tuple_insert(table_.get(), ExecStoreVirtualTuple(slot_));
      ExprContext* context = GetPerTupleExprContext(state_);
      context->ecxt_scantuple = slot_;
      for (const Index& index : indexes_) {
        if (!ExecQual(index.predicate, context)) continue;
        FormIndexDatum(index.info, slot_, state_, entry.data(), nulls.data());
        index_insert(index.relation.get(), entry.data(), nulls.data(), &slot_->tts_tid,
                     table_.get(), UNIQUE_CHECK_NO, false, index.info);
      }
      ResetExprContext(context);
    });
  }

  // Rows are compared as they are encoded here, which needs no equality operator.
  void condemn(change::Tuple row) {
    scratch_.reset();
    const AllocateIn in_scratch(scratch_);
    codec_.read(row, values_);
    std::string bytes;
    codec_.write(values_, bytes);
    ++condemned_[bytes];
  }

  // A transaction that the coordinator has decided may take a moment longer to end here.
  void erase_condemned() {
    const auto key = std::ranges::find_if(indexes_, is_key);
    constexpr BackOff kBackOff{Milliseconds{1}, Milliseconds{100}};
    for (int attempts = 1;; ++attempts) {
      undecided_ = false;
      key != indexes_.end() ? erase_by_key(key->relation.get()) : erase_by_scan();
      std::erase_if(condemned_, [](const auto& row) { return row.second == 0; });
      if (condemned_.empty()) return;
      if (!undecided_) break;
      latch_waiter().sleep_until(after(kBackOff.pause_after(attempts)));
    }
    throw Error(sqlstate::kDataCorrupted, "the copy of \"{}\" on node {} lacks a changed row",
                RelationGetRelationName(table_.get()), this_node().value())
        .with_hint("Make the copies anew, with undistribute_table() and create_reference_table().");
  }

 private:
  struct Index {
    OpenRelation relation;
    IndexInfo* info;
    ExprState* predicate;
  };

  static bool is_key(const Index& index) {
    return index.info->ii_Unique && index.relation->rd_index->indisvalid &&
           index.info->ii_Predicate == NIL && index.info->ii_Expressions == NIL;
  }

  void erase_by_key(Relation index) {
    const std::vector<ScanKeyData> blank = equality_keys(index);
    const int count = static_cast<int>(blank.size());
    IndexScanDesc scan = pg_call(begin_index_scan, table_.get(), index, &dirty_, count);
    const Arena sought;
    for (const auto& [bytes, left] : condemned_) {
      sought.reset();
      {
        const AllocateIn in_sought(sought);
        codec_.read(change::Tuple{bytes}, values_);
      }
      std::vector<ScanKeyData> keys = blank;
      for (int at = 0; at < count; ++at) {
        const std::optional<Datum> value = values_.get(index->rd_index->indkey.values[at] - 1);
        keys[at].sk_argument = value.value_or(0);
        if (!value) keys[at].sk_flags = SK_ISNULL | SK_SEARCHNULL;
      }
      pg_call(index_rescan, scan, keys.data(), count, nullptr, 0);
      while (left > 0 && pg_call(index_getnext_slot, scan, ForwardScanDirection, slot_))
        erase_if_condemned();
    }
    pg_call(index_endscan, scan);
  }

  void erase_by_scan() {
    TableScanDesc scan = pg_call(table_beginscan, table_.get(), &dirty_, 0, nullptr);
    while (pg_call(table_scan_getnextslot, scan, ForwardScanDirection, slot_)) erase_if_condemned();
    pg_call(table_endscan, scan);
  }

  // Any one of several equal rows will do, so one that another transaction has is passed over.
  void erase_if_condemned() {
    scratch_.reset();
    const AllocateIn in_scratch(scratch_);
    pg_call(slot_getallattrs, slot_);
    values_.copy_from(slot_->tts_values, slot_->tts_isnull);
    std::string bytes;
    codec_.write(values_, bytes);
    const auto wanted = condemned_.find(bytes);
    if (wanted == condemned_.end() || wanted->second == 0) return;
    TM_FailureData failure;
    if (!TransactionIdIsValid(dirty_.xmin) &&
        pg_call(table_tuple_delete, table_.get(), &slot_->tts_tid,
                pg_call(GetCurrentCommandId, true), &dirty_, nullptr, /*wait=*/false, &failure,
                /*changingPart=*/false) == TM_Ok) {
      --wanted->second;
    } else {
      undecided_ = true;
    }
  }

  OpenRelation table_;
  RowCodec codec_;
  RowValues values_;
  Arena scratch_;
  EState* state_;
  TupleTableSlot* slot_;
  std::vector<Index> indexes_;
  // How many of each row are still to be erased.
  std::unordered_map<std::string, int> condemned_;
  // Shows what is committed by now, whatever the isolation level, and what is in progress.
  SnapshotData dirty_{};
  bool undecided_ = false;
};

}  // namespace

CLEAVE_FUNCTION(cleave_write_copy) {
  const Oid table = call.oid(0);
  const bool inserts = call.boolean(1);
  // Before the rows: the role and search path for the functions of indexes and domains.
  ByteReader in(call.bytes(2));
  const std::string_view role = in.text();
  const ActAs acting(role.empty() ? relation_owner(table)
                                  : pg_call(get_role_oid, role.data(), /*missing_ok=*/false),
                     std::string{in.text()});
  CopyWriter writer(table);
  while (!in.done()) {
    const change::Tuple row = change::Tuple::read(in);
    inserts ? writer.insert(row) : writer.condemn(row);
  }
  if (!inserts) writer.erase_condemned();
  writer.close();
  return kVoid;
}

}  // namespace cleave::extension
