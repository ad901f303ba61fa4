#pragma once

// The types that columns and expressions have, and their values.

#include <string>
#include <string_view>
#include <vector>

namespace cleave::test::differential {

// What a type can do. A rule asks for one as `T:sortable`.
enum Trait : unsigned {
  // GROUP BY, ORDER BY and greatest() find its operator class.
  kSortable = 1,
  // "=" and "<" are found by name.
  kComparable = 2,
  // The same, but only while the schema "ext" is on the search path.
  kComparableInExt = 4,
  kMinMax = 8,
  // Has an array type that array_agg() and ARRAY[] give.
  kElement = 16,
};

// In the patterns, "$" stands for a value.
struct Type {
  // Its symbol in the grammar.
  std::string_view symbol;
  std::string_view name;
  unsigned traits;
  // Their meaning must not depend on a setting, because servers parse a prepared statement again
  // at different moments.
  std::vector<std::string_view> literals;
  // Keeps what is stored so small that no expression over it overflows.
  std::string_view bounded = "$";
  // The same for all values that are equal, since any of them may stand for its group.
  std::string_view canonical = "$";
  std::string_view collation{};

  std::string declaration() const;
};

const std::vector<Type>& types();
// Null if the symbol is not a type's.
const Type* find_type(std::string_view symbol);

// A type that the distribution column can have.
struct KeyType {
  std::string_view symbol;
  // Another key for each integer.
  std::string_view of_number;
  // An equal value that is spelled otherwise, or has another type.
  std::string_view alike;
};

const std::vector<KeyType>& key_types();

std::string fill(std::string_view pattern, std::string_view value);

}  // namespace cleave::test::differential
