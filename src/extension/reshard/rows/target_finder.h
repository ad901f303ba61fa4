#pragma once

#include "core/shard/layout.h"
#include "extension/pg/scope.h"
#include "extension/reshard/record/plan.h"

namespace cleave::extension {

// Hashes a column's values as hash partitioning does.
class KeyHasher {
 public:
  explicit KeyHasher(const FormData_pg_attribute& column);

  // May raise a server error.
  RowHash operator()(std::optional<Datum> value) const;

 private:
  // Owned by the type cache, which never frees it.
  FmgrInfo* function_;
  Oid collation_;
};

// Finds the target that a row of one source belongs in.
class TargetFinder {
 public:
  TargetFinder(const PlannedTable& table, Oid source, TupleDesc columns);

  // The column that decides, counted from zero. Empty when all rows have the same target.
  std::optional<int> column() const { return column_; }
  // A position in the table's targets. May raise a server error.
  std::size_t find(std::optional<Datum> key) const;

 private:
  std::optional<int> column_;
  std::optional<KeyHasher> hasher_;
  SliceIndex slices_;
  // The target when no column decides.
  std::optional<std::size_t> only_ = 0;
};

}  // namespace cleave::extension
