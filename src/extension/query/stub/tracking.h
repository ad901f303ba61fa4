#pragma once

// Finds the keys that a serializable transaction reads and writes through a stub, for
// extension/cluster/serializable/conflicts.h.

#include <span>

#include "extension/cluster/serializable/conflicts.h"

extern "C" {
#include "nodes/execnodes.h"
}

namespace cleave::extension {

void track_row_read(Relation stub, TupleTableSlot* row);
void track_rows_written(Relation stub, std::span<TupleTableSlot*> rows);
// For the row that an update or a delete is about to replace. It takes a round trip.
void track_row_replaced(Relation stub, ItemPointerData place);

// The reads of a plan's scan of a stub.
class ScanTracker {
 public:
  explicit ScanTracker(ScanState* scan) : scan_(scan) {}

  // Before the first row of each pass, when the filter's parameters have their values.
  void track();

 private:
  // A condition of the filter that gives the key one value, or an array of them.
  struct Pin {
    ExprState* value;
    bool is_array;
    Oid hash_function;
    Oid collation;
  };

  std::optional<Pin> find_pin() const;

  ScanState* scan_;
  bool has_searched_ = false;
  std::optional<Pin> pin_;
};

}  // namespace cleave::extension
