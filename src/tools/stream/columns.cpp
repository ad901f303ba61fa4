#include "tools/stream/columns.h"

#include <algorithm>

namespace cleave::stream {
namespace {

void place_in(std::vector<std::string>& key, std::optional<std::size_t> place,
              const std::string& column) {
  if (!place) return;
  key.resize(std::max(key.size(), *place));
  key[*place - 1] = column;
}

}  // namespace

const CatalogColumn* CatalogTable::find(std::string_view column) const {
  const auto found = std::ranges::find(columns, column, &CatalogColumn::name);
  return found == columns.end() ? nullptr : &*found;
}

CatalogTable read_table(Session& session, const QualifiedName& table) {
  CatalogTable found;
  for (
      const Row& row : session.query(sql(
          R"(SELECT attname, atttypid, atttypmod, format_type(atttypid, atttypmod), attgenerated <> '',
                     array_position((p.indkey::int2[])[0:p.indnkeyatts - 1], attnum),
                     array_position((i.indkey::int2[])[0:i.indnkeyatts - 1], attnum),
                     p.indimmediate IS FALSE
              FROM pg_catalog.pg_attribute
                   LEFT JOIN pg_catalog.pg_index p ON p.indrelid = attrelid AND p.indisprimary
                   LEFT JOIN pg_catalog.pg_index i ON i.indrelid = attrelid AND i.indisreplident
              WHERE attnum > 0 AND NOT attisdropped AND attrelid = (
                  SELECT oid FROM pg_catalog.pg_class WHERE relname = {} AND relnamespace = (
                      SELECT oid FROM pg_catalog.pg_namespace WHERE nspname = {}))
              ORDER BY attnum)",
          Text{table.name}, Text{table.schema}))) {
    const auto name = row.get<std::string>(0);
    found.columns.push_back({name, row.get<change::TypeId>(1), row.get<std::int32_t>(2),
                             row.get<std::string>(3), row.get<bool>(4)});
    place_in(found.primary_key, row.maybe<std::size_t>(5), name);
    place_in(found.identity_index, row.maybe<std::size_t>(6), name);
    found.deferrable = row.get<bool>(7);
  }
  return found;
}

}  // namespace cleave::stream
