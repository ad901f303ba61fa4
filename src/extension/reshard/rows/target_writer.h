#pragma once

#include "core/change/tuple.h"
#include "extension/pg/scope.h"
#include "extension/pg/tuple/codec.h"
#include "extension/pg/tuple/values.h"
#include "extension/pg/version.h"
#include "extension/reshard/rows/long_keys.h"

extern "C" {
#include "access/genam.h"
#include "nodes/execnodes.h"
}

namespace cleave::extension {

// Writes rows to a target and its indexes, past triggers, constraints and generated columns: the
// source has applied those. Tuples hold values in the order of the columns that are not dropped.
// What a call allocates in the current memory context is not needed after it.
class TargetWriter {
 public:
  // `lookup` finds rows, and may be InvalidOid if none is looked for. The snapshot decides which
  // rows can be found, whatever is written meanwhile.
  TargetWriter(Oid target, Oid lookup, bool by_key, Encoding encoding, Snapshot snapshot);
  // Releases what the server holds. After an error the abort does that instead.
  void close();

  // Makes the first row with that key, or those values, the found row. Throws if there is none.
  void find(change::Tuple tuple);
  void find_twin();
  std::string found_row();
  void erase_found();
  // Unchanged values are those of the found row.
  void update_found(change::Tuple tuple);
  void insert_moved(change::Tuple tuple, const TargetWriter& origin);
  // Checks that the key is free, so it must come after all changes to existing rows.
  void insert_new(change::Tuple tuple);

 private:
  struct Index {
    OpenRelation relation;
    IndexInfo* info;
    ExprState* predicate;
  };

  void read(change::Tuple tuple, const TargetWriter* origin);
  void store_values();
  void insert(bool check_key);
  void add_index_entries(IndexNeeds needs, bool check_key);

  OpenRelation relation_;
  TupleDesc columns_;
  bool by_key_;
  Encoding encoding_;
  std::optional<RowCodec> codec_;
  std::string_view wanted_;
  Snapshot snapshot_;
  EState* state_;
  TupleTableSlot* found_;
  TupleTableSlot* written_;
  std::vector<Index> indexes_;
  Relation lookup_ = nullptr;
  IndexScanDesc scan_ = nullptr;
  std::vector<ScanKeyData> keys_;
  std::vector<change::Value> images_;
  RowValues values_;
  LongKeys long_keys_;
};

}  // namespace cleave::extension
