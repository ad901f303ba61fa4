#pragma once

// The scans that the server makes without a plan: for COPY, validation and ANALYZE.

#include "extension/cluster/request/cursor.h"
#include "extension/pg/scope.h"

extern "C" {
#include "access/tableam.h"
}

namespace cleave::extension {

void add_scan_functions(TableAmRoutine& routine);

// "SELECT ctid, a, b FROM ONLY shard" for the columns with these numbers, and its types.
RemoteQuery select_from(Relation stub, const std::vector<AttrNumber>& columns);
std::vector<AttrNumber> all_columns(Relation stub);

// Reads the rows of such a query into slots of the stub.
class StubRows {
 public:
  StubRows(Relation stub, std::vector<AttrNumber> columns);

  // Columns that were not asked for are NULL. The values are valid until the next call.
  bool next(RemoteCursor& cursor, TupleTableSlot* slot);

 private:
  Oid stub_;
  std::vector<AttrNumber> columns_;
  RowValues fetched_;
  RowValues row_;
  Arena arena_;
};

}  // namespace cleave::extension
