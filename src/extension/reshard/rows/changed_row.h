#pragma once

#include "extension/pg/tuple/values.h"
#include "extension/pg/version.h"
#include "extension/reshard/record/plan.h"

namespace cleave::extension {

// A row of a job's source before and after a decoded change. Columns are counted from zero.
class ChangedRow {
 public:
  enum class Part : std::uint8_t { key, all };

  // Errors name the relation.
  ChangedRow(const PlannedTable& table, TupleDesc columns, Oid relation);

  // The new row gets its whole key. Throws kStartOver if the change does not say which row it
  // changed.
  void read(const ReorderBufferChange& change, TupleDesc columns);

  // The WAL has only a pointer to a large value that an update left alone.
  bool is_unchanged(int column, TupleDesc columns) const;
  // Gives the new row those of them that the old one has.
  void restore_unchanged(Part part, TupleDesc columns);

  bool has_key() const { return has_key_; }
  // True of every column when the table has no key.
  bool in_key(int column) const { return in_key_[column]; }

  RowValues before;
  RowValues after;

 private:
  Oid relation_;
  bool has_key_;
  std::vector<bool> in_key_;
};

}  // namespace cleave::extension
