#include "format/decode/shape.h"

#include "format/decode/value_type.h"
#include "format/literals.h"

namespace cleave::sync {
namespace {

// A domain stands for its base type, also as the element of an array.
std::shared_ptr<const ValueType> read_type(Session& target, std::uint32_t type,
                                           std::int32_t modifier) {
  const Row row = target.row(sql(R"(
      SELECT typname, typbasetype, typtypmod, typdelim, typtype = 'b',
             CASE WHEN typinput = 'pg_catalog.array_in'::pg_catalog.regproc THEN typelem END
      FROM pg_catalog.pg_type WHERE oid = {})",
                                 type));
  if (const auto base = row.get<std::uint32_t>(1); base != 0) {
    return read_type(target, base, row.get<std::int32_t>(2));
  }
  if (const auto element = row.maybe<std::uint32_t>(5)) {
    return std::make_shared<ValueType>(array_of(read_type(target, *element, modifier)));
  }
  // An enum or a composite type may have any name.
  ValueType scalar =
      row.get<bool>(4) ? scalar_type(row.get<std::string>(0), modifier) : ValueType{};
  if (scalar.currency_digits) scalar.currency_digits = format::money_digits(target);
  scalar.delimiter = row.get<std::string>(3).front();
  return std::make_shared<ValueType>(std::move(scalar));
}

}  // namespace

Shape read_shape(Session& target, const QualifiedName& table) {
  const Rows found = target.query(sql(R"(
      SELECT c.oid, c.relkind = 'p'
      FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
      WHERE n.nspname = {} AND c.relname = {} AND c.relkind IN ('r', 'p'))",
                                      Text{table.schema}, Text{table.name}));
  const std::string name = to_sql(table).text();
  if (found.empty()) {
    throw Error(sqlstate::kUndefinedTable, "table {} does not exist", name)
        .with_hint("Create it in the target database, or correct the mapping.");
  }
  Shape shape{found.front().get<RelationId>(0), table, found.front().get<bool>(1), {}};
  const Rows columns = target.query(sql(R"(
      SELECT attname, pg_catalog.format_type(atttypid, atttypmod), atttypid, atttypmod,
             EXISTS (SELECT FROM pg_catalog.pg_constraint
                     WHERE conrelid = attrelid AND contype = 'p' AND attnum = ANY (conkey)),
             attgenerated <> ''
      FROM pg_catalog.pg_attribute
      WHERE attrelid = {} AND attnum > 0 AND NOT attisdropped ORDER BY attnum)",
                                        shape.id));
  for (const Row& column : columns) {
    const bool in_key = column.get<bool>(4);
    if (column.get<bool>(5)) {
      if (!in_key) continue;
      throw Error(sqlstate::kNotSupported, "the primary key of table {} has a generated column",
                  name)
          .with_hint("Make \"{}\" an ordinary column.", column.get<std::string>(0));
    }
    shape.columns.push_back(
        {column.get<std::string>(0), Sql::verbatim(column.get<std::string>(1)), in_key,
         read_type(target, column.get<std::uint32_t>(2), column.get<std::int32_t>(3))});
  }
  if (std::ranges::none_of(shape.columns, &TargetColumn::in_key)) {
    throw Error(sqlstate::kWrongState, "table {} has no primary key", name)
        .with_hint("Add one on the columns that identify a row in the source.");
  }
  return shape;
}

}  // namespace cleave::sync
