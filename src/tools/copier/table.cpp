#include "tools/copier/table.h"

#include <algorithm>

namespace cleave::copier {
namespace {

std::optional<QualifiedName> find_table(Session& session, const std::string& name) {
  const Rows found = session.query(
      sql("SELECT nspname, relname, relkind IN ('r', 'p') FROM pg_catalog.pg_class c"
          " JOIN pg_catalog.pg_namespace n ON n.oid = relnamespace WHERE c.oid = to_regclass({})",
          Text{name}));
  if (found.empty()) return std::nullopt;
  if (!found[0].get<bool>(2)) throw Error(sqlstate::kWrongObjectType, "{} is not a table", name);
  return QualifiedName{found[0].get<std::string>(0), found[0].get<std::string>(1)};
}

std::size_t find_unquoted_equals(const std::string& text) {
  bool quoted = false;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (text[at] == '"') quoted = !quoted;
    if (text[at] == '=' && !quoted) return at;
  }
  return std::string::npos;
}

std::vector<Column> columns_of(Session& session, const QualifiedName& table) {
  const stream::CatalogTable catalog = stream::read_table(session, table);
  std::vector<Column> columns;
  for (const Row& row : session.query(sql(
           R"(SELECT attname,
                     (t.oid < 10000 OR typtype = 'e') AND typsend <> 0 AND typname !~ '^_?reg'
                         AND typname NOT IN ('_aclitem', 'xml', '_xml', 'int2vector', 'oidvector'),
                     (WITH RECURSIVE part (path, type, modifier) AS (
                          SELECT '' COLLATE "C", atttypid, atttypmod
                        UNION ALL
                          SELECT path || '/' || inner_part.label, inner_part.type, inner_part.modifier
                          FROM part JOIN pg_type whole ON whole.oid = part.type, LATERAL (
                              SELECT 'base', whole.typbasetype, whole.typtypmod WHERE whole.typtype = 'd'
                              UNION ALL SELECT 'element', whole.typelem, -1 WHERE whole.typelem <> 0
                              UNION ALL SELECT 'bound', rngsubtype, -1 FROM pg_range
                                        WHERE whole.oid IN (rngtypid, rngmultitypid)
                              UNION ALL SELECT rank() OVER (ORDER BY f.attnum) || ':' || f.attname, f.atttypid, f.atttypmod
                                        FROM pg_attribute f
                                        WHERE f.attrelid = whole.typrelid AND f.attnum > 0 AND NOT f.attisdropped
                          ) inner_part (label, type, modifier))
                      SELECT coalesce(string_agg(substr(path, 2) || ' ' || format_type(type, modifier), ', ' ORDER BY path), '')
                      FROM part WHERE path <> '')
              FROM pg_attribute JOIN pg_type t ON t.oid = atttypid
              WHERE attrelid = {} AND attnum > 0 AND NOT attisdropped ORDER BY attnum)",
           regclass(table)))) {
    const stream::CatalogColumn* column = catalog.find(row.get<std::string>(0));
    if (column == nullptr) throw Error(sqlstate::kStartOver, "{} has just changed", shown(table));
    columns.push_back({*column, row.get<bool>(1), row.get<std::string>(2)});
  }
  return columns;
}

}  // namespace

std::vector<Identifier> Table::column_names() const {
  std::vector<Identifier> names;
  names.reserve(columns.size());
  for (const Column& column : columns) names.push_back({column.name});
  return names;
}

std::string Table::signature() const {
  std::string text;
  for (const Column& column : columns) {
    text += sql("{} {},", Identifier{column.name}, Sql::verbatim(column.type_name)).text();
  }
  return text;
}

Sql Table::target_rows() const {
  return sql("{} {}", target_partitioned ? Sql{} : sql("ONLY"), target);
}

std::string shown(const QualifiedName& name) {
  return fmt::format("{}.{}", name.schema, name.name);
}

Sql regclass(const QualifiedName& name) { return sql("{}::regclass", Text{to_sql(name).text()}); }

bool exists(Session& session, const QualifiedName& name) {
  return session.value<bool>(sql("SELECT to_regclass({}) IS NOT NULL", Text{to_sql(name).text()}));
}

Table resolve_table(Session& source, Session& target, const std::string& argument) {
  const std::size_t equals = find_unquoted_equals(argument);
  const std::string source_name = argument.substr(0, equals);
  const std::optional<QualifiedName> from = find_table(source, source_name);
  if (!from) {
    throw Error(sqlstate::kUndefinedTable, "table {} does not exist in the source", source_name)
        .with_hint("Write its name as in SQL, with the schema and double quotes if it needs them.");
  }
  QualifiedName to = *from;
  if (equals != std::string::npos) {
    const auto parts = target.values<std::string>(
        sql("SELECT unnest(parse_ident({}))::name", Text{argument.substr(equals + 1)}));
    if (parts.size() > 2) {
      throw Error(sqlstate::kInvalidParameter, "the target in {} has too many dots", argument);
    }
    to = {parts.size() == 2 ? parts.front() : from->schema, parts.back()};
  }
  return {*from, find_table(target, to_sql(to).text()).value_or(to)};
}

void match_columns(Session& source, Session& target, Table& table) {
  std::vector<Column> unmatched = columns_of(target, table.target);
  std::string faults;
  table.columns.clear();
  table.binary = true;
  for (const Column& column : columns_of(source, table.source)) {
    const auto twin = std::ranges::find(unmatched, column.name, &Column::name);
    if (twin == unmatched.end()) {
      faults += fmt::format(R"( The target lacks column "{}".)", column.name);
      continue;
    }
    if (twin->type_name != column.type_name) {
      faults += fmt::format(R"( Column "{}" is {} in the source and {} in the target.)",
                            column.name, column.type_name, twin->type_name);
    } else if (twin->parts != column.parts) {
      faults +=
          fmt::format(R"( The type of column "{}" has ({}) in the source and ({}) in the target.)",
                      column.name, column.parts, twin->parts);
    } else if (twin->generated && !column.generated) {
      faults += fmt::format(R"( Column "{}" is generated in the target only.)", column.name);
    } else if (!twin->generated) {
      table.columns.push_back(column);
      table.binary &= column.portable && twin->portable;
    }
    unmatched.erase(twin);
  }
  for (const Column& column : unmatched) {
    faults += fmt::format(R"( The source lacks column "{}".)", column.name);
  }
  if (faults.empty() && table.columns.empty()) faults = " There is no column to copy.";
  if (!faults.empty()) {
    throw Error(sqlstate::kDatatypeMismatch,
                "the columns of {} do not match those of its target {}", shown(table.source),
                shown(table.target))
        .with_detail("{}", faults.substr(1))
        .with_hint("Alter the target, or name a new table with --table SOURCE=TARGET.");
  }
  table.target_partitioned = target.value<bool>(
      sql("SELECT relkind = 'p' FROM pg_class WHERE oid = {}", regclass(table.target)));
}

}  // namespace cleave::copier
