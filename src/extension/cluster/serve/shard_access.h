#pragma once

// The calls of a stub's access method, made on the shard's heap and indexes. The coordinator has
// fired the triggers, and checked the constraints that need no index.

#include "extension/cluster/serve/context.h"
#include "extension/pg/tuple/codec.h"
#include "extension/pg/version.h"

extern "C" {
#include "access/tableam.h"
#include "executor/executor.h"
}

namespace cleave::extension {

// For one request. Each operation reads its fields and writes its answer.
class ShardAccess {
 public:
  explicit ShardAccess(Exchange& exchange);
  void close();

  // Answers, for each row, with its place and the indexes to recheck.
  void insert();
  void insert_unless_conflict();
  void update();
  void erase();

  void lock();
  void read();
  // Finds the live row with a unique key, waiting for whoever is writing one.
  void probe();
  // Makes the check that a deferrable unique constraint has put off.
  void recheck();

 private:
  void open_indexes(bool speculative);
  ItemPointerData read_stored_place();
  Oid read_index();
  std::vector<ScanKeyData> read_keys(Relation index);
  Snapshot read_crosscheck();
  void read_row(TupleTableSlot* slot);
  void write_row(bool found);
  void write_outcome(TM_Result result, const TM_FailureData& failure);
  void write_placement(TupleTableSlot* slot, IndexNeeds needs, bool updated);
  void write_indexes(const List* indexes);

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

}  // namespace cleave::extension
