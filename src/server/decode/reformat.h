#pragma once

#include <array>

#include "server/bridge/guard.h"

extern "C" {
#include "access/tupdesc.h"
#include "replication/reorderbuffer.h"
}

namespace cleave::server {

// Where the columns of one relation lie in the rows of another, matched by name.
class ColumnOrder {
 public:
  // Throws if `from` lacks a column of `to`.
  ColumnOrder(TupleDesc from, TupleDesc to);

  // Whether a row of the one, with all its columns stored, is a row of the other as it is.
  bool same_layout() const { return same_layout_; }
  // Counted from zero; empty for a dropped column.
  std::optional<int> source_of(int column) const { return sources_[column]; }

 private:
  std::vector<std::optional<int>> sources_;
  bool same_layout_;
};

// Rewrites decoded changes for another relation, in buffers that it uses again for each change.
// Values are not looked into, so an unchanged TOAST value stays the pointer that says so.
class Reformatter {
 public:
  // The result is `change` itself if it needs no rewriting, and is valid until the next call.
  ReorderBufferChange* reformat(ReorderBufferChange* change, TupleDesc from, TupleDesc to,
                                const ColumnOrder& order);

 private:
  struct Image {
    ReorderBufferTupleBuf row{};
    // Of Datum, for its alignment.
    std::vector<Datum> storage;
  };
  struct Values {
    std::array<Datum, MaxTupleAttributeNumber> datums;
    std::array<bool, MaxTupleAttributeNumber> nulls;
  };

  ReorderBufferTupleBuf* rewrite(ReorderBufferTupleBuf* row, TupleDesc from, TupleDesc to,
                                 const ColumnOrder& order, Image& image);

  ReorderBufferChange change_{};
  Image old_;
  Image new_;
  Values read_{};
  Values written_{};
};

}  // namespace cleave::server
