#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/session.h"

namespace cleave::sync {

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

// Throws unless the table exists and has a primary key.
Shape read_shape(Session& target, const QualifiedName& table);

}  // namespace cleave::sync
