#include "tools/stream/table_formats.h"

#include <algorithm>

namespace cleave::stream {

// The description says which columns named a row at the time, but not in what order, nor whether
// those were all. Under a full identity it says nothing. The catalog does, as of today.
PublishedTable TableFormats::of(change::TableDetails table) {
  const CatalogTable catalog = read_table(coordinator_, table.name);
  std::vector<feed::Field> fields;
  std::vector<std::size_t> identity;
  for (const change::ColumnDetails& column : table.columns) {
    if (column.in_key) identity.push_back(fields.size());
    fields.push_back({column.name, types_.of(column.type, column.modifier)});
  }

  const bool by_primary_key = catalog.identity_index.empty();
  std::vector<std::size_t> key;
  bool whole = true;
  bool partial = false;
  for (const std::string& name : by_primary_key ? catalog.primary_key : catalog.identity_index) {
    const auto column = std::ranges::find(table.columns, name, &change::ColumnDetails::name);
    if (column != table.columns.end()) {
      key.push_back(column - table.columns.begin());
    } else {
      whole = false;
      partial |= catalog.find(name) != nullptr && is_unpublished(table.name, *catalog.find(name));
    }
  }
  const bool same = std::ranges::is_permutation(key, identity);
  partial &= same && !table.full_identity;
  if (partial || (identity.empty() && !whole)) {
    key.clear();
  } else if (!identity.empty() && !same) {
    key = identity;
  }
  const bool deferrable = table.full_identity && by_primary_key && catalog.deferrable && whole;

  Topics::Topic topic = source_.topics->of(table.name);
  feed::TableFormat format(source_.format, table.name, std::move(topic.name),
                           std::move(topic.owner), std::move(fields), std::move(key));
  return {std::move(table), std::move(format), deferrable, partial};
}

// As opposed to a column that was added or renamed after the change.
bool TableFormats::is_unpublished(const QualifiedName& table, const CatalogColumn& column) {
  return column.generated ||
         coordinator_.value<bool>(sql(
             "SELECT count(*) > 0 FROM pg_publication_tables WHERE pubname = {}"
             " AND (schemaname, tablename) = ({}, {}) AND {} <> ALL (attnames)",
             Text{source_.publication}, Text{table.schema}, Text{table.name}, Text{column.name}));
}

}  // namespace cleave::stream
