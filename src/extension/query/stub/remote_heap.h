#pragma once

#include <span>

#include "extension/cluster/request/request.h"
#include "extension/pg/scope.h"
#include "extension/pg/tuple/codec.h"

extern "C" {
#include "access/tableam.h"
}

namespace cleave::extension {

// The heap and indexes behind a stub. Each call is one round trip;
// extension/cluster/serve/shard_access.h is the other end.
class RemoteHeap {
 public:
  // Throws if the relation has no node.
  explicit RemoteHeap(Relation stub);

  void insert(std::span<TupleTableSlot*> rows, CommandId command);
  // Returns whether the row went in. If not, it conflicts in an index that probe() was asked about.
  bool insert_unless_conflict(TupleTableSlot* row, CommandId command);

  struct Change {
    ItemPointerData place;
    CommandId command;
    // Null for none.
    Snapshot crosscheck;
    bool wait;
  };
  TM_Result update(const Change& change, TupleTableSlot* row, TM_FailureData& failure,
                   LockTupleMode& mode);
  TM_Result erase(const Change& change, bool moves, TM_FailureData& failure);
  TM_Result lock(ItemPointerData place, CommandId command, LockTupleMode mode,
                 LockWaitPolicy policy, std::uint8_t flags, TupleTableSlot* row,
                 TM_FailureData& failure);

  // Returns the place of the version that was found, and stores it if there is a slot.
  std::optional<ItemPointerData> read(ItemPointerData place, remote::Version version,
                                      Snapshot snapshot, TupleTableSlot* row);
  std::optional<ItemPointerData> probe(Relation index, const RowValues& key);
  void recheck(Relation index, ItemPointerData place);

  // Whether the worker, when it wrote the row, found a possible duplicate in the index.
  static bool take_doubt(Relation index, ItemPointerData place);

  // For rows that are sent later: the start of a request to insert them, and one row's bytes.
  NodeRequest begin(remote::Operation operation) const;
  void write_row(TupleTableSlot* row, std::string& out);
  NodeId node() const { return node_; }

 private:
  std::optional<ItemPointerData> read_row(ByteReader& in, TupleTableSlot* row);
  void read_placement(ByteReader& in, TupleTableSlot* row) const;

  Relation stub_;
  NodeId node_;
  Arena arena_;
  AllocateIn in_arena_;
  RowCodec codec_;
  RowValues values_;
  Arena row_arena_;
};

}  // namespace cleave::extension
