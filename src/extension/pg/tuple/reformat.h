#pragma once

#include <array>

#include "extension/pg/guard.h"
#include "extension/pg/version.h"

extern "C" {
#include "access/tupdesc.h"
#include "replication/reorderbuffer.h"
}

namespace cleave::extension {

// Where the columns of one relation lie in the rows of another, matched by name.
class ColumnOrder {
 public:
  // Throws if `from` lacks a column of `to`.
  ColumnOrder(TupleDesc from, TupleDesc to);

  // Whether a row of the one, with all its columns stored, is a row of the other as it is.
  bool same_layout() const { return same_layout_; }
  // Whether the columns come in the same sequence, so that only dropped ones make a difference.
  bool same_sequence() const { return same_sequence_; }
  // The dropped and other columns of `from` that `to` has no place for.
  const std::vector<int>& left_out() const { return left_out_; }
  // The null bitmap in `to` of a row that has no nulls in `from`.
  const std::vector<bits8>& live_columns() const { return live_columns_; }
  // Counted from zero; empty for a dropped column.
  std::optional<int> source_of(int column) const { return sources_[column]; }

 private:
  std::vector<std::optional<int>> sources_;
  std::vector<int> left_out_;
  std::vector<bits8> live_columns_;
  bool same_layout_;
  bool same_sequence_ = true;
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
    DecodedRow row{};
    // Of Datum, for its alignment.
    std::vector<Datum> storage;

    // Makes room, and returns a header in which every column is null.
    HeapTupleHeader start(int columns, Size data_size);
  };
  struct Values {
    std::array<Datum, MaxTupleAttributeNumber> datums;
    std::array<bool, MaxTupleAttributeNumber> nulls;
  };

  DecodedRow* rewrite(DecodedRow* row, TupleDesc from, TupleDesc to, const ColumnOrder& order,
                      Image& image);
  // These give the image its header and data.
  static void copy_data(HeapTuple row, int columns, const ColumnOrder& order, Image& image);
  void copy_values(HeapTuple row, TupleDesc from, TupleDesc to, const ColumnOrder& order,
                   Image& image);

  ReorderBufferChange change_{};
  Image old_;
  Image new_;
  Values read_{};
  Values written_{};
};

}  // namespace cleave::extension
