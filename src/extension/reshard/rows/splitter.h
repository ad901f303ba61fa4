#pragma once

#include "extension/pg/tuple/reformat.h"
#include "extension/reshard/rows/changed_row.h"
#include "extension/reshard/rows/target_finder.h"

namespace cleave::extension {

// A target as the base plugin is shown it: with the job's key as its replica identity, although
// the target may not have that index yet. It has only the fields that pgoutput reads.
struct ShownTarget {
  RelationData relation;
  FormData_pg_class form;
};

// Turns the changes of one source into changes of its table's targets.
class Splitter {
 public:
  using Emit = std::function<void(Relation, ReorderBufferChange*)>;

  Splitter(std::shared_ptr<const Plan> plan, const PlannedTable& table, Oid source_id,
           TupleDesc source, Encoding encoding);

  const PlannedTable& table() const { return *table_; }
  Relation target(std::size_t position);

  // An update that moves the row to another target becomes a delete and an insert.
  void split(const ReorderBufferChange& change, const Emit& emit);

 private:
  using Part = ChangedRow::Part;

  std::size_t position_of(const RowValues& row) const;
  DecodedRow* write(const RowValues& row, Part part);
  void send(const ReorderBufferChange& original, ReorderBufferChangeType action,
            std::size_t position, bool with_old, const Emit& emit);

  std::shared_ptr<const Plan> plan_;
  const PlannedTable* table_;
  Encoding encoding_;
  Arena arena_;
  Arena change_arena_;
  TupleDesc source_;
  TupleDesc shown_;
  ColumnOrder order_;
  TargetFinder finder_;
  Bitmapset* shown_key_ = nullptr;
  std::map<std::size_t, ShownTarget> shown_targets_;
  ChangedRow row_;
  RowValues written_;
};

}  // namespace cleave::extension
