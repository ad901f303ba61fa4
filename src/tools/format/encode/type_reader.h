#pragma once

#include <map>
#include <utility>

#include "core/base/session.h"
#include "core/change/details.h"
#include "tools/format/encode/field_type.h"

namespace cleave::format {

// Finds how the types of one node are written. Only there does an OID mean something, and only the
// coordinator's currency is the application's.
class TypeReader {
 public:
  TypeReader(Session& node, Session& coordinator) : node_(node), coordinator_(coordinator) {}

  FieldType of(change::TypeId type, std::int32_t modifier);

 private:
  FieldType look_up(change::TypeId type, std::int32_t modifier);

  Session& node_;
  Session& coordinator_;
  std::map<std::pair<change::TypeId, std::int32_t>, FieldType> known_;
};

}  // namespace cleave::format
