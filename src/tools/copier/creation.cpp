#include "tools/copier/creation.h"

#include <algorithm>

#include "tools/copier/operators.h"
#include "tools/copier/sequences.h"
#include "tools/program/report.h"
#include "tools/stream/source.h"

namespace cleave::copier {
namespace {

Sql deparsed(const Row& row, std::size_t column) {
  return Sql::verbatim(row.maybe<std::string>(column).value_or(""));
}

bool renamed(const Table& table) {
  return to_sql(table.source).text() != to_sql(table.target).text();
}

void create_schema(Session& target, const std::string& name) {
  const Identifier schema{name};
  if (target.value<bool>(sql("SELECT to_regnamespace({}) IS NULL", Text{to_sql(schema).text()}))) {
    target.execute(sql("CREATE SCHEMA {}", schema));
  }
}

// Creates the sequences of defaults. Returns what ties them to the table once that exists, and
// makes the identity columns.
std::vector<Sql> create_sequences(Session& source, Session& target, const Table& table) {
  std::vector<Sql> later;
  for (const Row& row : source.query(sql(
           R"(SELECT attname, nspname, relname, format_type(seqtypid, NULL), attidentity,
                     format('INCREMENT %s MINVALUE %s MAXVALUE %s START %s CACHE %s %s CYCLE',
                            seqincrement, seqmin, seqmax, seqstart, seqcache,
                            CASE WHEN NOT seqcycle THEN 'NO' END),
                     pg_get_serial_sequence({}::text, attname)::regclass IS NOT DISTINCT FROM sequence,
                     EXISTS (SELECT FROM pg_attrdef WHERE adrelid = {} AND
                         pg_get_expr(adbin, adrelid) = format('nextval(%L::regclass)', sequence::regclass))
              FROM ({}) s, LATERAL (
                  SELECT nspname, relname FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
                  WHERE c.oid = sequence OFFSET 0) named)",
           regclass(table.source), regclass(table.source), sequences_of(table.source)))) {
    const Identifier column{row.get<std::string>(0)};
    if (const auto identity = row.get<std::string>(4); !identity.empty() && row.get<bool>(6)) {
      later.push_back(sql("ALTER TABLE {} ALTER {} ADD GENERATED {} AS IDENTITY ({})", table.target,
                          column, identity == "a" ? sql("ALWAYS") : sql("BY DEFAULT"),
                          deparsed(row, 5)));
      continue;
    }
    QualifiedName sequence{row.get<std::string>(1), row.get<std::string>(2)};
    const bool owned = row.get<bool>(6) && (row.get<bool>(7) || !renamed(table));
    if (owned && renamed(table)) {
      sequence = {table.target.schema, fmt::format("{}_{}_seq", table.target.name, column.name)};
      later.push_back(sql("ALTER TABLE {} ALTER {} SET DEFAULT nextval({})", table.target, column,
                          regclass(sequence)));
    }
    if (exists(target, sequence)) continue;
    create_schema(target, sequence.schema);
    target.execute(
        sql("CREATE SEQUENCE {} AS {} {}", sequence, deparsed(row, 3), deparsed(row, 5)));
    if (owned)
      later.push_back(sql("ALTER SEQUENCE {} OWNED BY {}.{}", sequence, table.target, column));
  }
  return later;
}

void create_enums(Session& source, Session& target, const Table& table) {
  for (const Row& row : source.query(sql(
           R"(SELECT nspname, typname, (SELECT string_agg(quote_literal(enumlabel), ', '
                                               ORDER BY enumsortorder)
                                        FROM pg_enum WHERE enumtypid = t.oid)
              FROM pg_type t JOIN pg_namespace n ON n.oid = typnamespace
              WHERE typtype = 'e' AND t.oid = ANY (ARRAY(
                  SELECT (SELECT coalesce(nullif(typelem, 0), oid) FROM pg_type WHERE oid = atttypid)
                  FROM pg_attribute WHERE attrelid = {})))",
           regclass(table.source)))) {
    const QualifiedName type{row.get<std::string>(0), row.get<std::string>(1)};
    create_schema(target, type.schema);
    if (target.value<bool>(sql("SELECT to_regtype({}) IS NULL", Text{to_sql(type).text()}))) {
      target.execute(sql("CREATE TYPE {} AS ENUM ({})", type, deparsed(row, 2)));
    }
  }
}

// A serial column of a renamed table gets its default with its new sequence.
Sql table_definition(Session& source, Session& target, const Table& table) {
  const OperatorPath path(
      source, target,
      sql("SELECT tableoid, oid FROM pg_attrdef WHERE adrelid = {}", regclass(table.source)));
  std::vector<Sql> columns;
  for (const Row& row : source.query(sql(
           R"(SELECT concat_ws(' ', quote_ident(attname), format_type(atttypid, atttypmod),
                  CASE WHEN attcollation <> typcollation
                       THEN 'COLLATE ' || attcollation::regcollation END,
                  CASE WHEN attnotnull AND NOT EXISTS (
                           SELECT FROM pg_constraint WHERE conrelid = {} AND contype = 'n'
                                                       AND conkey = ARRAY[attnum] AND NOT convalidated)
                       THEN 'NOT NULL' END),
                  attgenerated,
                  CASE WHEN {} AND pg_get_expr(adbin, adrelid) = format('nextval(%L::regclass)',
                            pg_get_serial_sequence(attrelid::regclass::text, attname)) THEN NULL
                       ELSE d.oid END
              FROM pg_attribute JOIN pg_type t ON t.oid = atttypid
                   LEFT JOIN pg_attrdef d ON (adrelid, adnum) = (attrelid, attnum)
              WHERE attrelid = {} AND attnum > 0 AND NOT attisdropped ORDER BY attnum)",
           regclass(table.source), renamed(table), regclass(table.source)))) {
    Sql& column = columns.emplace_back(deparsed(row, 0));
    const auto value = row.maybe<std::uint32_t>(2);
    if (!value) continue;
    const Sql body = Sql::verbatim(
        path.printed(sql("pg_catalog.pg_get_expr(adbin, adrelid) FROM pg_catalog.pg_attrdef"
                         " WHERE oid OPERATOR(pg_catalog.=) {}::pg_catalog.oid",
                         *value)));
    const auto generated = row.get<std::string>(1);
    column = generated.empty() ? sql("{} DEFAULT {}", column, body)
                               : sql("{} GENERATED ALWAYS AS ({}) {}", column, body,
                                     generated == "s" ? sql("STORED") : Sql{});
  }
  return path.around(sql("CREATE TABLE {} ({})", table.target, columns));
}

// Index names are unique in a schema, so the server chooses those of a renamed table.
std::vector<Sql> indexes_and_checks(Session& source, Session& target, const Table& table) {
  std::vector<Sql> statements;
  for (const Row& row :
       source.query(sql("SELECT conname, oid, contype IN ('c', 'n'), conindid FROM pg_constraint"
                        " WHERE conrelid = {} AND (contype IN ('c', 'p', 'u', 'x')"
                        " OR (contype = 'n' AND NOT convalidated)) ORDER BY oid::int8",
                        regclass(table.source)))) {
    const bool named = row.get<bool>(2) || !renamed(table);
    const Sql id = sql("{}::pg_catalog.oid", row.get<std::uint32_t>(1));
    const OperatorPath path(source, target,
                            sql("VALUES ('pg_constraint'::regclass, {}), ('pg_class', {})", id,
                                row.get<RelationId>(3)));
    statements.push_back(path.around(
        sql("ALTER TABLE {} ADD {} {}", table.target,
            named ? sql("CONSTRAINT {}", Identifier{row.get<std::string>(0)}) : Sql{},
            Sql::verbatim(path.printed(sql("pg_catalog.pg_get_constraintdef({})", id))))));
  }
  for (const Row& row : source.query(sql(
           R"(SELECT relname, indisunique, indexrelid, format(' %s USING ', indrelid::regclass)
              FROM pg_index JOIN pg_class c ON c.oid = indexrelid
              WHERE indrelid = {} AND indisvalid AND NOT EXISTS (
                  SELECT FROM pg_constraint
                  WHERE conrelid = indrelid AND conindid = indexrelid AND contype <> 'f')
              ORDER BY c.oid::int8)",
           regclass(table.source)))) {
    const Sql id = sql("{}::pg_catalog.oid", row.get<RelationId>(2));
    const OperatorPath path(source, target, sql("VALUES ('pg_class'::regclass, {})", id));
    const std::string whole = path.printed(sql("pg_catalog.pg_get_indexdef({})", id));
    const auto head = row.get<std::string>(3);
    statements.push_back(path.around(
        sql("CREATE {} INDEX {} ON {} USING {}", row.get<bool>(1) ? sql("UNIQUE") : Sql{},
            renamed(table) ? Sql{} : to_sql(Identifier{row.get<std::string>(0)}), table.target,
            Sql::verbatim(whole.substr(whole.find(head) + head.size())))));
  }
  return statements;
}

void distribute(Session& source, Session& target, const Table& table, const Options& options) {
  std::optional<std::string> column = options.distribution_column;
  std::optional<int> shards = options.shard_count;
  if (!stream::has_cleave(target)) {
    if (!column && !shards) return;
    throw Error(sqlstate::kWrongState, "cannot distribute {} without cleave", shown(table.target))
        .with_hint("Run CREATE EXTENSION cleave in the target database.");
  }
  std::string type = "hash";
  const Rows like =
      !stream::has_cleave(source)
          ? Rows{}
          : source.query(sql("SELECT distribution_type, distribution_column, nullif(shard_count, 0)"
                             " FROM cleave.tables WHERE table_name = {}",
                             regclass(table.source)));
  if (!like.empty() && !shards) shards = like[0].maybe<int>(2);
  if (!like.empty() && !column) {
    type = like[0].get<std::string>(0);
    column = like[0].maybe<std::string>(1);
  }
  if (type == "reference") {
    target.execute(sql("SELECT create_reference_table({})", regclass(table.target)));
  } else if (column || !like.empty()) {
    target.execute(sql("SELECT create_distributed_table({}, {}, {}, shard_count => {})",
                       regclass(table.target), column ? to_sql(Text{*column}) : sql("NULL"),
                       Text{type}, shards));
  } else if (shards) {
    throw Error(sqlstate::kInvalidParameter, "{} has no distribution column", shown(table.source))
        .with_hint("Give one with --distribution-column.");
  }
}

}  // namespace

std::vector<Sql> create_target(Session& source, Session& target, const Table& table,
                               const Options& options) {
  create_schema(target, table.target.schema);
  create_enums(source, target, table);
  const std::vector<Sql> ties = create_sequences(source, target, table);
  try {
    target.execute(table_definition(source, target, table));
  } catch (const Error& error) {
    throw Error(error.state(), "cannot create {}: {}", shown(table.target), error.message())
        .with_hint("Create the types, functions and extensions that it uses in the target first.");
  }
  for (const Sql& statement : ties) target.execute(statement);
  distribute(source, target, table, options);
  return indexes_and_checks(source, target, table);
}

std::vector<Sql> foreign_keys_of(Session& source, const Table& table,
                                 const std::vector<Table>& all) {
  std::vector<Sql> statements;
  for (const Row& row : source.query(sql(
           R"(SELECT conname, nspname, relname, left(body, strpos(body, middle)),
                     substr(body, strpos(body, middle) + length(middle))
              FROM pg_constraint k JOIN pg_class c ON c.oid = confrelid
                   JOIN pg_namespace n ON n.oid = relnamespace, pg_get_constraintdef(k.oid) body,
                   format(') REFERENCES %s', confrelid::regclass) middle
              WHERE conrelid = {} AND contype = 'f' AND conparentid = 0)",
           regclass(table.source)))) {
    const Identifier name{row.get<std::string>(0)};
    const std::string referenced = shown({row.get<std::string>(1), row.get<std::string>(2)});
    const auto other = std::ranges::find_if(
        all, [&](const Table& each) { return shown(each.source) == referenced; });
    if (other == all.end()) {
      program::report_warning(fmt::format(
          R"(foreign key "{}" is left out: the task does not copy {})", name.name, referenced));
      continue;
    }
    statements.push_back(sql("ALTER TABLE {} ADD CONSTRAINT {} {} REFERENCES {} {}", table.target,
                             name, deparsed(row, 3), other->target, deparsed(row, 4)));
  }
  return statements;
}

}  // namespace cleave::copier
