#include "tools/sync/targets.h"

#include <algorithm>

#include "core/pq/timeouts.h"
#include "tools/sync/config/spelling.h"

namespace cleave::sync {
namespace {

using RowsByTable = std::map<RelationId, Rows>;

// By the first column.
RowsByTable by_table(Rows rows) {
  RowsByTable found;
  for (Row& row : rows) {
    Rows& own = found[row.get<RelationId>(0)];
    own.push_back(std::move(row));
  }
  return found;
}

// A row for each mapping, in their order.
Rows find_tables(Session& session, const std::vector<const Mapping*>& mappings) {
  std::vector<Sql> names;
  for (const Mapping* mapping : mappings) {
    const TypedName& name = mapping->target;
    names.push_back(sql("({}, {}, {}, {}, {})", names.size(), Text{name.exact.schema},
                        Text{name.exact.name}, Text{name.folded.schema}, Text{name.folded.name}));
  }
  if (names.empty()) return {};
  return session.query(sql(R"(
      SELECT CASE WHEN relkind IN ('r', 'p') THEN c.oid END, exact.oid IS NOT NULL, relkind = 'p',
             has_schema_privilege(relnamespace, 'USAGE'),
             has_table_privilege(c.oid, 'SELECT') AND has_table_privilege(c.oid, 'INSERT')
                 AND has_table_privilege(c.oid, 'DELETE')
      FROM (VALUES {}) v (place, exact_schema, exact_name, schema, name)
           LEFT JOIN LATERAL (SELECT r.oid FROM pg_class r JOIN pg_namespace n ON n.oid = relnamespace
                              WHERE nspname = exact_schema::name AND relname = exact_name::name) exact ON true
           LEFT JOIN LATERAL (SELECT r.oid FROM pg_class r JOIN pg_namespace n ON n.oid = relnamespace
                              WHERE nspname = schema::name AND relname = name::name) folded ON true
           LEFT JOIN pg_class c ON c.oid = coalesce(exact.oid, folded.oid)
      ORDER BY place)",
                           names));
}

// Without its columns.
Shape shape_in(const Row& found, const TypedName& typed) {
  const QualifiedName& name = found.get<bool>(1) ? typed.exact : typed.folded;
  const auto id = found.maybe<RelationId>(0);
  if (!id) {
    throw Error(sqlstate::kUndefinedTable, "table {} does not exist", to_sql(name).text())
        .with_hint("Create it in the target database, or correct the mapping.");
  }
  if (!found.get<bool>(3)) {
    throw Error(sqlstate::kInsufficientPrivilege, "permission denied for schema {}", name.schema)
        .with_hint("Grant USAGE on it to target.user.");
  }
  if (found.get<bool>(4)) return {*id, name, found.get<bool>(2), {}};
  throw Error(sqlstate::kInsufficientPrivilege, "permission denied for {}", to_sql(name).text())
      .with_hint("Grant SELECT, INSERT and DELETE on it to target.user.");
}

// What the catalog says of all tables, in a number of queries that does not grow with theirs.
class Catalog {
 public:
  Catalog(Session& session, const std::vector<RelationId>& tables);

  Target describe(Shape shape);

 private:
  static void describe_indexed_column(const Row& row, Target& target);

  Session& session_;
  format::ShapeReader shapes_;
  RowsByTable generated_;
  // The key columns of unique indexes.
  RowsByTable indexed_;
  RowsByTable with_foreign_keys_;
};

Catalog::Catalog(Session& session, const std::vector<RelationId>& tables)
    : session_(session), shapes_(session, tables) {
  const Sql all = sql("ARRAY[{}]::oid[]", tables);
  generated_ = by_table(session.query(sql(R"(
      SELECT attrelid, attname FROM pg_attribute
      WHERE attrelid = ANY ({}) AND attgenerated <> '' AND NOT attisdropped)",
                                          all)));
  // A type of an extension compares by an operator that the search path may lack.
  indexed_ = by_table(session.query(sql(R"(
      SELECT indrelid, indexrelid, attname, indisvalid AND indpred IS NULL AND indexprs IS NULL,
             CASE WHEN atttypid IN ('text'::regtype, 'varchar'::regtype) AND collisdeterministic THEN 0
                  WHEN atttypid IN ('int2'::regtype, 'int4'::regtype, 'int8'::regtype) THEN 1
                  WHEN atttypid = 'uuid'::regtype THEN 2 ELSE 3 END,
             collnamespace::regnamespace::text || '.' || quote_ident(collname),
             min((SELECT min(oprnamespace::regnamespace::text) FROM pg_opclass o, pg_amop m, pg_operator p
                  WHERE o.oid = k.class AND amopfamily = opcfamily AND amopstrategy = 3
                    AND amoplefttype = opcintype AND amoprighttype = opcintype AND p.oid = amopopr
                    AND oprname = '=' AND oprnamespace <> 'pg_catalog'::regnamespace))
                 OVER (PARTITION BY indrelid, attnum),
             indisreplident
      FROM pg_index CROSS JOIN unnest(indkey::int2[], indclass::oid[]) k (number, class)
           JOIN pg_attribute ON attrelid = indrelid AND attnum = k.number
           LEFT JOIN pg_collation c ON c.oid = attcollation
      WHERE indrelid = ANY ({}) AND indisunique AND k.class IS NOT NULL)",
                                        all)));
  with_foreign_keys_ = by_table(session.query(sql(R"(
      SELECT unnest(ARRAY[conrelid, confrelid]) FROM pg_constraint
      WHERE contype = 'f' AND confrelid = ANY ({}))",
                                                  all)));
}

void require_replica_role(Session& session, const Shape& shape) {
  try {
    session.execute(sql("SET session_replication_role = replica; RESET session_replication_role"));
  } catch (const Error& error) {
    if (error.state() != sqlstate::kInsufficientPrivilege) throw;
    throw Error(error.state(), "cannot load {} past its foreign keys", to_sql(shape.name).text())
        .with_hint("Drop them, or GRANT SET ON PARAMETER session_replication_role to target.user.");
  }
}

Target Catalog::describe(Shape shape) {
  shapes_.add_columns(shape);
  Target target{shape, {shape.name, {}, shape.partitioned}};
  for (const TargetColumn& column : shape.columns) {
    target.table.columns.push_back({{column.name}, column.type_name, column.in_key});
    target.comparisons.push_back({Spelling::free, {}});
  }
  for (const Row& row : generated_[shape.id]) {
    target.generated.insert(lower_case(row.get<std::string>(1)));
  }
  std::map<RelationId, std::vector<std::string>> indexes;
  for (const Row& row : indexed_[shape.id]) {
    if (row.get<bool>(3)) indexes[row.get<RelationId>(1)].push_back(row.get<std::string>(2));
    if (row.get<bool>(7)) target.identity.push_back(row.get<std::string>(2));
    describe_indexed_column(row, target);
  }
  for (auto& [index, columns] : indexes) target.unique_keys.push_back(std::move(columns));
  target.as_replica = with_foreign_keys_.contains(shape.id);
  if (target.as_replica) require_replica_role(session_, shape);
  return target;
}

void Catalog::describe_indexed_column(const Row& row, Target& target) {
  const std::vector<TargetColumn>& columns = target.shape.columns;
  const auto found = std::ranges::find(columns, row.get<std::string>(2), &TargetColumn::name);
  if (found == columns.end()) return;
  const auto collation = row.maybe<std::string>(5);
  target.comparisons[found - columns.begin()] = {
      Spelling(row.get<int>(4)), collation ? sql("COLLATE {}", Sql::verbatim(*collation)) : Sql{}};
  if (const auto schema = row.maybe<std::string>(6)) {
    target.table.columns[found - columns.begin()].equals =
        sql("OPERATOR({}.=)", Sql::verbatim(*schema));
  }
}

// By the exact name, or else ignoring case.
const TargetColumn* column_of(const Shape& shape, const std::string& field) {
  auto found = std::ranges::find(shape.columns, field, &TargetColumn::name);
  if (found == shape.columns.end()) {
    found = std::ranges::find(shape.columns, lower_case(field),
                              [](const TargetColumn& column) { return lower_case(column.name); });
  }
  return found == shape.columns.end() ? nullptr : &*found;
}

}  // namespace

pq::Connection connect_to_target(const Config& config, pq::Waiter& waiter) {
  pq::Address address = config.target;
  address.insert({{"application_name", "cleave sync"},
                  {"keepalives_idle", "30"},
                  {"keepalives_interval", "10"},
                  {"keepalives_count", "3"}});
  address["client_encoding"] = "UTF8";
  pq::Connection connection(address, waiter);
  connection.execute(pq::no_transaction_timeout());
  // A frozen process must not keep its partitions' offsets locked from their next owner.
  connection.execute(sql(R"(SET TimeZone = 'UTC'; SET DateStyle = 'ISO, YMD'; SET jit = off;
      SET IntervalStyle = postgres; SET statement_timeout = 0; SET row_security = off;
      SET default_transaction_isolation = 'read committed'; SET cleave.async_insert = off;
      SET idle_in_transaction_session_timeout = '60s'; SET lc_monetary = 'C';
      SET array_nulls = on; SET xmloption = content)"));
  return connection;
}

Targets::Targets(Session& session, const Config& config) {
  std::vector<const Mapping*> mappings;
  for (const SourceConfig& source : config.sources) {
    for (const Mapping& mapping : source.mappings) mappings.push_back(&mapping);
  }
  const Rows found = find_tables(session, mappings);
  std::set<RelationId> all;
  for (const Row& row : found) {
    if (const auto id = row.maybe<RelationId>(0)) all.insert(*id);
  }
  Catalog catalog(session, {all.begin(), all.end()});
  for (std::size_t at = 0; at < mappings.size(); ++at) {
    try {
      const Shape shape = shape_in(found[at], mappings[at]->target);
      if (!tables_.contains(shape.id)) tables_.emplace(shape.id, catalog.describe(shape));
      Target& target = tables_.at(shape.id);
      ++target.sources;
      by_mapping_[mappings[at]] = &target;
    } catch (const Error& error) {
      throw mappings[at]->target.location.blame(error);
    }
  }
}

const Target& Targets::of(const Shape& shape) const {
  const Target& plain = tables_.at(shape.id);
  if (&plain.shape == &shape) return plain;
  const std::scoped_lock lock(mutex_);
  return std::ranges::find(rekeyed_, &shape, [](const auto& each) { return &each.second.shape; })
      ->second;
}

const Target& Targets::keyed_by(RelationId table, const std::vector<std::string>& fields) const {
  const Target& plain = tables_.at(table);
  std::set<std::string> key;
  for (const std::string& field : fields) {
    if (const TargetColumn* column = column_of(plain.shape, field)) key.insert(column->name);
  }
  const auto in_key = [&](const std::string& column) { return key.contains(column); };
  const auto vouches = [&](const auto& columns) { return std::ranges::all_of(columns, in_key); };
  const auto stays = [&](const TargetColumn& column) {
    return column.in_key == in_key(column.name);
  };
  if (std::ranges::all_of(plain.shape.columns, stays) ||
      std::ranges::none_of(plain.unique_keys, vouches)) {
    return plain;
  }
  const std::scoped_lock lock(mutex_);
  const auto [found, is_new] = rekeyed_.try_emplace({table, key}, plain);
  Target& target = found->second;
  for (std::size_t at = 0; is_new && at < target.shape.columns.size(); ++at) {
    target.table.columns[at].in_key = target.shape.columns[at].in_key =
        in_key(target.shape.columns[at].name);
  }
  return target;
}

}  // namespace cleave::sync
