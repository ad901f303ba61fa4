#pragma once

#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "core/change/tuple.h"
#include "tools/format/decode/context.h"
#include "tools/format/decode/encoding.h"

namespace cleave::format::decode {

// What a message has for one column.
struct Field {
  // Null if the message lacks it.
  const Json* value = nullptr;
  const Encoding* encoding = &no_schema();
  bool unchanged = false;
  // In place of a value: what to make of the one that the row has.
  std::optional<std::string_view> edit = std::nullopt;
  // Whether the value may be a filler.
  bool doubtful = false;
  // Whether it goes with a doubtful key, to tell which row is meant.
  bool witness = false;

  bool has_value() const { return value != nullptr && !value->is_null() && !unchanged; }
};

// One for each column of a shape.
using Fields = std::vector<Field>;

// The same error, naming the column.
Error in_column(const TargetColumn& column, const Error& error);

// Finds the columns of a shape in JSON objects.
class ColumnMatcher {
 public:
  explicit ColumnMatcher(const Shape& shape);

  // By the exact name, or else ignoring case.
  std::optional<std::size_t> column_of(std::string_view name);
  void match(const Json& object, const Encoding& schema, Fields& fields);
  // The members of the last object that match no column.
  std::span<const std::string_view> surplus() const { return surplus_; }

 private:
  struct Remembered {
    std::string name;
    std::optional<std::size_t> column;
    // Null until it is looked up in the schema with `serial_`.
    const Encoding* encoding = nullptr;
  };

  const Shape& shape_;
  std::unordered_map<std::string_view, std::size_t> exact_;
  std::unordered_multimap<std::string, std::size_t> folded_;
  std::string lower_case_;
  // By position in the last object, since the next nearly always has the same members.
  std::vector<Remembered> last_;
  std::uint64_t serial_ = 0;
  std::vector<std::string_view> surplus_;
};

// Makes the tuples of events, each valid until the next of its kind. A missing field is NULL.
class TupleWriter {
 public:
  TupleWriter(const Shape& shape, Context& context) : shape_(shape), context_(context) {}

  bool has_key(const Fields& fields) const;
  change::Tuple row(const Fields& fields);
  change::Tuple key(const Fields& fields);
  // The key of `before`, unless `after` has the same.
  std::optional<change::Tuple> key_if_changed(const Fields& before, const Fields& after);

 private:
  change::Tuple write(std::string& out, const Fields& fields, bool only_key);
  void drop_nul(std::string& out, std::size_t start, const TargetColumn& column);
  void append(std::string& out, const Field& field, const TargetColumn& column);

  const Shape& shape_;
  Context& context_;
  std::string row_;
  std::string key_;
  std::string new_key_;
};

}  // namespace cleave::format::decode
