#pragma once

#include "extension/pg/tuple/reformat.h"
#include "extension/pg/tuple/values.h"
#include "extension/pg/version.h"
#include "extension/reshard/rows/router.h"

namespace cleave::extension {

// The WAL has only a pointer to a large value that an update left alone.
bool is_unchanged(std::optional<Datum> value, const FormData_pg_attribute* column);

// Throws kStartOver if the change does not say which row it changed.
void require_old_row(const ReorderBufferChange& change, bool has_key, Oid source);

// A target as the base plugin is shown it: with the job's key as its replica identity, although
// the target may not have that index yet. It has only the fields that pgoutput reads.
struct StandIn {
  RelationData relation;
  FormData_pg_class form;
};

// Turns the changes of one source into changes of its table's targets.
class SplitRoute {
 public:
  using Emit = std::function<void(Relation, ReorderBufferChange*)>;

  SplitRoute(std::shared_ptr<const Plan> plan, const PlannedTable& table, Oid source_id,
             TupleDesc source, Encoding encoding);

  const PlannedTable& table() const { return *table_; }
  Relation target(std::size_t position);

  // An update that moves the row to another target becomes a delete and an insert.
  void route(const ReorderBufferChange& change, const Emit& emit);

 private:
  enum class Part : std::uint8_t { key, all };

  void restore_unchanged(Part part);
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
  Router router_;
  // By the source's columns. All of them when the table has no key.
  std::vector<bool> in_key_;
  Bitmapset* shown_key_ = nullptr;
  std::map<std::size_t, StandIn> stand_ins_;
  RowValues old_;
  RowValues new_;
  RowValues written_;
};

}  // namespace cleave::extension
