#include "tools/format/decode/shape.h"

#include "tools/format/decode/value_type.h"
#include "tools/format/literals.h"

namespace cleave::format {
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
  if (scalar.currency_digits) scalar.currency_digits = money_digits(target);
  scalar.delimiter = row.get<std::string>(3).front();
  return std::make_shared<ValueType>(std::move(scalar));
}

}  // namespace

ShapeReader::ShapeReader(Session& target, const std::vector<RelationId>& tables) : target_(target) {
  for (Row& column : target.query(sql(R"(
      SELECT attname, pg_catalog.format_type(atttypid, atttypmod), atttypid, atttypmod,
             coalesce(attnum = ANY (conkey), false), attgenerated <> '', attrelid
      FROM pg_catalog.unnest(ARRAY[{}]::pg_catalog.oid[]) t (id)
           LEFT JOIN pg_catalog.pg_constraint ON conrelid = t.id AND contype = 'p'
           JOIN pg_catalog.pg_attribute ON attrelid = t.id
      WHERE attnum > 0 AND NOT attisdropped ORDER BY attnum)",
                                      tables))) {
    Rows& columns = columns_[column.get<RelationId>(6)];
    columns.push_back(std::move(column));
  }
}

std::shared_ptr<const ValueType> ShapeReader::type_of(std::uint32_t type, std::int32_t modifier) {
  std::shared_ptr<const ValueType>& known = types_[{type, modifier}];
  if (!known) known = read_type(target_, type, modifier);
  return known;
}

void ShapeReader::add_columns(Shape& shape) {
  const std::string name = to_sql(shape.name).text();
  for (const Row& column : columns_[shape.id]) {
    const bool in_key = column.get<bool>(4);
    if (column.get<bool>(5)) {
      if (!in_key) continue;
      throw Error(sqlstate::kNotSupported, "the primary key of table {} has a generated column",
                  name)
          .with_hint("Make \"{}\" an ordinary column.", column.get<std::string>(0));
    }
    shape.columns.push_back({column.get<std::string>(0), Sql::verbatim(column.get<std::string>(1)),
                             in_key,
                             type_of(column.get<std::uint32_t>(2), column.get<std::int32_t>(3))});
  }
  if (std::ranges::none_of(shape.columns, &TargetColumn::in_key)) {
    throw Error(sqlstate::kWrongState, "table {} has no primary key", name)
        .with_hint("Add one on the columns that identify a row in the source.");
  }
}

}  // namespace cleave::format
