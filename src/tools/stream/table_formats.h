#pragma once

#include "core/base/session.h"
#include "core/change/details.h"
#include "tools/feed/table_format.h"
#include "tools/format/encode/type_reader.h"
#include "tools/stream/columns.h"
#include "tools/stream/source.h"

namespace cleave::stream {

struct PublishedTable {
  change::TableDetails details;
  feed::TableFormat format;
  // Whether two rows can have the same key within a transaction.
  bool deferrable;
  // Whether the server names old rows by only a part of their key.
  bool partial_identity;

  std::string label() const { return to_sql(details.name).text(); }
};

// Completes one node's descriptions of tables from the catalogs. A type's OID means something only
// on that node, and only the coordinator is sure to have the table's key.
class TableFormats {
 public:
  TableFormats(const Source& source, Session& node, Session& coordinator)
      : source_(source), coordinator_(coordinator), types_(node, coordinator) {}

  PublishedTable of(change::TableDetails table);

 private:
  bool is_unpublished(const QualifiedName& table, const CatalogColumn& column);

  const Source& source_;
  Session& coordinator_;
  format::TypeReader types_;
};

}  // namespace cleave::stream
