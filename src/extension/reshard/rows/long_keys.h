#pragma once

#include "extension/pg/scope.h"
#include "extension/pg/tuple/values.h"

namespace cleave::extension {

// A value too long for a B-tree fitted the source's because it was compressed, before its column
// was told not to compress. It arrives uncompressed, and this compresses it again.
class LongKeys {
 public:
  explicit LongKeys(Relation table);

  // May raise a server error.
  void compress(RowValues& row) const;

 private:
  TupleDesc columns_;
  std::set<int> candidates_;
};

}  // namespace cleave::extension
