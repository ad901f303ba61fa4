#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "core/base/session.h"

namespace cleave::format {

// What a decoder needs to know of a type in order to write its text.
struct ValueType;

struct TargetColumn {
  std::string name;
  // As a cast spells it.
  Sql type_name;
  bool in_key;
  std::shared_ptr<const ValueType> type;
};

// A target table, without its generated columns.
struct Shape {
  RelationId id;
  QualifiedName name;
  bool partitioned;
  std::vector<TargetColumn> columns;
};

// Reads the columns of many tables at once.
class ShapeReader {
 public:
  ShapeReader(Session& target, const std::vector<RelationId>& tables);

  // For one of those tables. Throws unless it has a primary key.
  void add_columns(Shape& shape);

 private:
  std::shared_ptr<const ValueType> type_of(std::uint32_t type, std::int32_t modifier);

  Session& target_;
  std::map<RelationId, Rows> columns_;
  std::map<std::pair<std::uint32_t, std::int32_t>, std::shared_ptr<const ValueType>> types_;
};

}  // namespace cleave::format
