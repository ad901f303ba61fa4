#include "stream/table_formats.h"

#include <algorithm>

namespace cleave::stream {

feed::TableFormat TableFormats::of(change::TableDetails table) {
  if (std::ranges::none_of(table.columns, &change::ColumnDetails::in_key)) find_key(table);
  std::vector<feed::Field> fields;
  for (const change::ColumnDetails& column : table.columns) {
    fields.push_back({column.name, type_of(column.type, column.modifier), column.in_key});
  }
  return {stream_, table.name, std::move(fields)};
}

// A deferrable key is left out, because two rows can share its value in mid-transaction.
void TableFormats::find_key(change::TableDetails& table) {
  const std::vector<std::string> key =
      coordinator_.values<std::string>(sql(R"(SELECT attname FROM pg_attribute JOIN (
                 SELECT indrelid, (indkey::int2[])[0:indnkeyatts - 1] AS columns
                 FROM pg_index JOIN pg_class c ON c.oid = indrelid
                               JOIN pg_namespace n ON n.oid = relnamespace
                 WHERE nspname = {} AND relname = {}
                   AND (indisreplident OR indisprimary) AND indimmediate
                 ORDER BY indisreplident DESC LIMIT 1) key
             ON attrelid = indrelid AND attnum = ANY (columns))",
                                           Text{table.name.schema}, Text{table.name.name}));
  const auto in_key = [&](const change::ColumnDetails& column) {
    return std::ranges::count(key, column.name) > 0;
  };
  // A part of a key is none.
  if (std::ranges::count_if(table.columns, in_key) != std::ssize(key)) return;
  for (change::ColumnDetails& column : table.columns) column.in_key = in_key(column);
}

feed::FieldType TableFormats::type_of(change::TypeId type, std::int32_t modifier) {
  const std::pair key{type, modifier};
  if (const auto found = types_.find(key); found != types_.end()) return found->second;
  return types_.emplace(key, look_up(type, modifier)).first->second;
}

feed::FieldType TableFormats::look_up(change::TypeId type, std::int32_t modifier) {
  // Only a type that is written in C has its encoding by name: anyone may call a table "point".
  const Rows found = node_.query(sql(
      R"(SELECT CASE typtype WHEN 'b' THEN typname WHEN 'e' THEN 'anyenum' ELSE 'text' END,
                nullif(typbasetype, 0), typtypmod,
                CASE WHEN typoutput = 'array_out'::regproc AND typdelim = ',' THEN typelem END
         FROM pg_type WHERE oid = {}::oid)",
      type));
  const feed::FieldType text = feed::field_type("text", -1);
  if (found.empty()) return text;
  const Row& row = found.front();
  if (const auto base = row.maybe<change::TypeId>(1)) {
    return type_of(*base, row.get<std::int32_t>(2));
  }
  const auto element_type = row.maybe<change::TypeId>(3);
  if (!element_type) return feed::field_type(row.get<std::string>(0), modifier);
  feed::FieldType element = type_of(*element_type, modifier);
  if (element.array) element = text;
  element.array = true;
  return element;
}

}  // namespace cleave::stream
