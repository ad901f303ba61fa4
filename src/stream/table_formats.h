#pragma once

#include <map>
#include <utility>

#include "base/session.h"
#include "change/details.h"
#include "feed/table_format.h"

namespace cleave::stream {

// Completes one node's descriptions of tables from the catalogs. A type's OID means something only
// on that node, and only the coordinator is sure to have the table's key.
class TableFormats {
 public:
  TableFormats(const feed::StreamFormat& stream, Session& node, Session& coordinator)
      : stream_(stream), node_(node), coordinator_(coordinator) {}

  feed::TableFormat of(change::TableDetails table);

 private:
  void find_key(change::TableDetails& table);
  feed::FieldType type_of(change::TypeId type, std::int32_t modifier);
  feed::FieldType look_up(change::TypeId type, std::int32_t modifier);

  const feed::StreamFormat& stream_;
  Session& node_;
  Session& coordinator_;
  std::map<std::pair<change::TypeId, std::int32_t>, feed::FieldType> types_;
};

}  // namespace cleave::stream
