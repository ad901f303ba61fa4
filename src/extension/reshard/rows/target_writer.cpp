#include "extension/reshard/rows/target_writer.h"

#include <array>

#include "extension/pg/tuple/index_keys.h"
#include "extension/reshard/rows/row_index.h"

extern "C" {
#include "access/stratnum.h"
#include "access/tableam.h"
#include "catalog/index.h"
#include "executor/executor.h"
#include "utils/lsyscache.h"
}

namespace cleave::extension {

TargetWriter::TargetWriter(Oid target, Oid lookup, bool by_key, Encoding encoding,
                           Snapshot snapshot)
    : relation_(OpenRelation::briefly(target, RowExclusiveLock)),
      columns_(relation_->rd_att),
      by_key_(by_key),
      encoding_(encoding),
      snapshot_(snapshot),
      state_(pg_call(CreateExecutorState)),
      found_(pg_call(table_slot_create, relation_.get(), nullptr)),
      written_(pg_call(MakeSingleTupleTableSlot, columns_, &TTSOpsHeapTuple)),
      values_(columns_->natts),
      long_keys_(relation_.get()) {
  if (encoding == Encoding::portable) codec_.emplace(columns_);
  for (const Oid id : oids_of(pg_call(RelationGetIndexList, relation_.get()))) {
    auto index = OpenRelation::briefly(id, RowExclusiveLock);
    IndexInfo* info = pg_call(BuildIndexInfo, index.get());
    if (id == lookup) lookup_ = index.get();
    indexes_.push_back(
        {std::move(index), info, pg_call(ExecPrepareQual, info->ii_Predicate, state_)});
  }
  if (lookup_ != nullptr) {
    keys_ = equality_keys(lookup_);
    scan_ = pg_call(begin_index_scan, relation_.get(), lookup_, snapshot, keys_.size());
  }
}

void TargetWriter::close() {
  pg_call([&] {
    ExecDropSingleTupleTableSlot(found_);
    ExecDropSingleTupleTableSlot(written_);
    if (scan_ != nullptr) index_endscan(scan_);
    for (const Index& index : indexes_) end_inserts(index.relation.get(), index.info);
    FreeExecutorState(state_);
  });
}

void TargetWriter::find(change::Tuple tuple) {
  wanted_ = tuple.bytes();
  if (by_key_) read(tuple, nullptr);
  pg_call([&] {
    for (std::size_t at = 0; at < keys_.size(); ++at) {
      keys_[at].sk_argument = by_key_
                                  ? values_.get(lookup_->rd_index->indkey.values[at] - 1).value()
                                  : Int64GetDatum(fingerprint(wanted_));
    }
    // The scan keeps what it allocates.
    MemoryContext caller = MemoryContextSwitchTo(state_->es_query_cxt);
    index_rescan(scan_, keys_.data(), static_cast<int>(keys_.size()), nullptr, 0);
    MemoryContextSwitchTo(caller);
  });
  find_twin();
}

std::string TargetWriter::found_row() {
  values_.copy_from(found_->tts_values, found_->tts_isnull);
  return encode_row(values_, columns_, encoding_);
}

void TargetWriter::find_twin() {
  const auto next = [&] {
    const AllocateIn with_scan(state_->es_query_cxt);
    if (!pg_call(index_getnext_slot, scan_, ForwardScanDirection, found_)) return false;
    pg_call(slot_getallattrs, found_);
    return true;
  };
  bool found = next();
  while (found && !by_key_ && found_row() != wanted_) found = next();
  if (!found) {
    throw Error(sqlstate::kDataCorrupted, "a changed row is missing from \"{}\"",
                RelationGetRelationName(relation_.get()))
        .with_detail("The new shard does not hold what its source held.")
        .with_hint("The source is unharmed. Check it with amcheck, and run the job again.");
  }
}

void TargetWriter::erase_found() {
  pg_call(simple_table_tuple_delete, relation_.get(), &found_->tts_tid, snapshot_);
}

void TargetWriter::update_found(change::Tuple tuple) {
  read(tuple, this);
  pg_call([&] {
    store_values();
    IndexNeeds needs = kNoIndexes;
    simple_table_tuple_update(relation_.get(), &found_->tts_tid, written_, snapshot_, &needs);
    if (needs != kNoIndexes) add_index_entries(needs, false);
    ExecClearTuple(written_);
  });
}

void TargetWriter::insert_moved(change::Tuple tuple, const TargetWriter& origin) {
  read(tuple, &origin);
  insert(false);
}

void TargetWriter::insert_new(change::Tuple tuple) {
  read(tuple, nullptr);
  insert(by_key_);
}

// All targets of a table have the same columns.
void TargetWriter::read(change::Tuple tuple, const TargetWriter* origin) {
  using Kind = change::Value::Kind;
  if (codec_) {
    if (origin != nullptr) {
      values_.copy_from(origin->found_->tts_values, origin->found_->tts_isnull);
    } else if (tuple.has_unchanged()) {
      throw Error(sqlstate::kProtocolViolation, "a changed row lacks a value");
    }
    return codec_->read(tuple, values_);
  }
  tuple.decode(images_);
  pg_call([&] {
    auto image = images_.begin();
    for (int at = 0; at < columns_->natts; ++at) {
      const FormData_pg_attribute& column = *TupleDescAttr(columns_, at);
      values_.set(at, std::nullopt);
      if (column.attisdropped) continue;
      if (image == images_.end()) elog(ERROR, "a changed row has too few values");
      if (image->kind == Kind::binary) {
        values_.set(at, value_from_image(image->bytes, column));
      } else if (image->kind != Kind::null) {
        if (origin == nullptr || image->kind != Kind::unchanged || origin->found_->tts_isnull[at]) {
          elog(ERROR, "a changed row lacks its value of \"%s\"", NameStr(column.attname));
        }
        values_.set(at, origin->found_->tts_values[at]);
      }
      ++image;
    }
  });
}

// A slot that owns its row does not copy it.
void TargetWriter::store_values() {
  long_keys_.compress(values_);
  ExecStoreHeapTuple(values_.form(columns_), written_, true);
}

void TargetWriter::insert(bool check_key) {
  pg_call([&] {
    store_values();
    simple_table_tuple_insert(relation_.get(), written_);
    add_index_entries(kAllIndexes, check_key);
    ExecClearTuple(written_);
  });
}

// Uniqueness may not hold in the middle of a batch, as when two rows swap a value.
void TargetWriter::add_index_entries(IndexNeeds needs, bool check_key) {
  std::array<Datum, INDEX_MAX_KEYS> entry;
  std::array<bool, INDEX_MAX_KEYS> nulls;
  ExprContext* context = GetPerTupleExprContext(state_);
  context->ecxt_scantuple = written_;
  for (const Index& index : indexes_) {
    if (!needs_entry(needs, index.relation.get()) || !ExecQual(index.predicate, context)) continue;
    FormIndexDatum(index.info, written_, state_, entry.data(), nulls.data());
    const bool check = check_key && index.relation.get() == lookup_;
    index_insert(index.relation.get(), entry.data(), nulls.data(), &written_->tts_tid,
                 relation_.get(), check ? UNIQUE_CHECK_YES : UNIQUE_CHECK_NO, false, index.info);
  }
  ResetExprContext(context);
}

}  // namespace cleave::extension
