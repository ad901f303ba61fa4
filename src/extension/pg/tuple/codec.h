#pragma once

#include "core/change/tuple.h"
#include "extension/pg/tuple/values.h"

namespace cleave::extension {

// Fixes the settings that the text and binary forms of values depend on.
class PortableFormats {
 public:
  enum class Forms : std::uint8_t { binary, text_too };

  explicit PortableFormats(Forms forms);
  PortableFormats(const PortableFormats&) = delete;
  PortableFormats& operator=(const PortableFormats&) = delete;
  ~PortableFormats();

 private:
  int client_encoding_;
  std::optional<int> settings_level_;
};

// Writes rows so that another server reads the same values, although its OIDs differ: in each
// type's binary form, or as text where there is none. A domain's own constraints are not checked.
// Functions allocate in the current memory context.
class RowCodec {
 public:
  explicit RowCodec(const std::vector<Oid>& types);
  // A table's dropped columns are left out of the tuples, and are NULL in the rows.
  explicit RowCodec(TupleDesc columns);

  // Appends a change::Tuple.
  void write(const RowValues& row, std::string& out) const;
  // For a decoded change: a value that is only a pointer to TOAST is written as unchanged.
  void write_change(const RowValues& row, std::string& out) const;
  // An unchanged value is left as it is in `row`.
  void read(change::Tuple tuple, RowValues& row) const;
  // Only one column of the row, counted from zero.
  std::optional<Datum> read_column(change::Tuple tuple, int column) const;

  struct Type;

 private:
  void add(Oid type);
  void write(const RowValues& row, std::string& out, bool marks_unchanged) const;

  // Null for a dropped column.
  std::vector<std::shared_ptr<Type>> types_;
  std::uint16_t count_ = 0;
  PortableFormats::Forms forms_ = PortableFormats::Forms::binary;
  mutable std::vector<change::Value> values_;
};

}  // namespace cleave::extension
