#pragma once

#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "change/tuple.h"
#include "format/decode/context.h"
#include "format/decode/encoding.h"

namespace cleave::sync::decode {

// What a message has for one column.
struct Field {
  // Null if the message lacks it.
  const Json* value = nullptr;
  const Encoding* encoding = &no_schema();
  bool unchanged = false;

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

 private:
  struct Remembered {
    std::string name;
    std::optional<std::size_t> column;
  };

  const Shape& shape_;
  std::unordered_map<std::string_view, std::size_t> exact_;
  std::unordered_multimap<std::string, std::size_t> folded_;
  std::string lower_case_;
  // By position in the last object, since the next nearly always has the same members.
  std::vector<Remembered> last_;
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
  void append(std::string& out, const Field& field, const TargetColumn& column);

  const Shape& shape_;
  Context& context_;
  std::string row_;
  std::string key_;
  std::string new_key_;
};

}  // namespace cleave::sync::decode
