#pragma once

#include <string_view>

#include "extension/pg/guard.h"

extern "C" {
#include "access/htup.h"
#include "access/tupdesc.h"
}

namespace cleave::extension {

// A row taken apart. Values that are not passed by value point into the row.
class RowValues {
 public:
  explicit RowValues(int columns) : datums_(columns), nulls_(std::make_unique<bool[]>(columns)) {}

  // These two may raise a server error.
  void deform(HeapTuple row, TupleDesc columns);
  HeapTuple form(TupleDesc columns);

  void copy_from(const Datum* datums, const bool* nulls) {
    std::copy_n(datums, size(), datums_.data());
    std::copy_n(nulls, size(), nulls_.get());
  }
  void copy_to(Datum* datums, bool* nulls) const {
    std::copy_n(datums_.data(), size(), datums);
    std::copy_n(nulls_.get(), size(), nulls);
  }

  int size() const { return static_cast<int>(datums_.size()); }
  std::optional<Datum> get(int column) const {
    return nulls_[column] ? std::nullopt : std::optional{datums_[column]};
  }
  void set(int column, std::optional<Datum> value) {
    datums_[column] = value.value_or(0);
    nulls_[column] = !value;
  }

 private:
  std::vector<Datum> datums_;
  std::unique_ptr<bool[]> nulls_;
};

// How the values of a change are written.
enum class Encoding : std::uint8_t {
  // In their types' text or binary form, as from pgoutput.
  typed,
  // As images, generated columns included.
  images,
  // As by RowCodec.
  portable,
};

// The position of a column, counted from zero. Throws kStartOver when it is gone.
int column_named(const std::string& name, TupleDesc columns);

// Throws kStartOver unless every column of `target` is in `source`, with the same type.
void require_same_columns(TupleDesc source, TupleDesc target);

// A value's image is its bytes as the server stores them, without TOAST's header and compression.
// Unlike a type's text or binary form it exists for every type, depends on no setting, and is read
// back without running anyone's code. These may raise a server error.
std::string_view image_of(const Datum& value, const FormData_pg_attribute& column);
Datum value_from_image(std::string_view image, const FormData_pg_attribute& column);

}  // namespace cleave::extension
