#pragma once

#include "extension/query/stub/table_scan.h"

namespace cleave::extension {

struct BlockRange {
  BlockNumber first;
  BlockNumber count;
};

// The rows in some blocks of a heap, or of the shard behind a stub. A worker uses its own
// transaction's snapshot.
class BlockScan {
 public:
  BlockScan(Relation relation, BlockRange blocks, Snapshot snapshot);
  // Releases what the server holds. After an error the abort does that instead.
  void close();

  // Null after the last row. May allocate in the current memory context, and raise a server error.
  HeapTuple next();

 private:
  struct Remote {
    Remote(Relation stub, NodeId node, BlockRange blocks, Snapshot snapshot,
           const std::vector<AttrNumber>& columns);

    View view;
    RemoteCursor cursor;
    StubRows rows;
    TupleTableSlot* slot;
  };

  TableScanDesc heap_ = nullptr;
  std::optional<Remote> remote_;
};

}  // namespace cleave::extension
