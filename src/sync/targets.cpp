#include "sync/targets.h"

#include <algorithm>

#include "pq/timeouts.h"
#include "sync/config/spelling.h"

namespace cleave::sync {
namespace {

Shape find_shape(Session& session, const TypedName& name) {
  const bool exact = session.value<bool>(
      sql("SELECT to_regclass({}) IS NOT NULL", Text{to_sql(name.exact).text()}));
  Shape shape = read_shape(session, exact ? name.exact : name.folded);
  if (session.value<bool>(sql("SELECT bool_and(has_table_privilege({}::oid, p))"
                              " FROM unnest(ARRAY['SELECT', 'INSERT', 'DELETE']) p",
                              shape.id))) {
    return shape;
  }
  throw Error(sqlstate::kInsufficientPrivilege, "permission denied for {}",
              to_sql(shape.name).text())
      .with_hint("Grant SELECT, INSERT and DELETE on it to target.user.");
}

// A type of an extension compares by an operator that the search path may lack.
void describe_columns(Session& session, Target& target) {
  for (const Row& row : session.query(sql(R"(
      SELECT attname, attgenerated <> '',
             CASE WHEN atttypid IN ('text'::regtype, 'varchar'::regtype) AND collisdeterministic THEN 0
                  WHEN atttypid IN ('int2'::regtype, 'int4'::regtype, 'int8'::regtype) THEN 1
                  WHEN atttypid = 'uuid'::regtype THEN 2 ELSE 3 END,
             collnamespace::regnamespace::text || '.' || quote_ident(collname),
             (SELECT min(oprnamespace::regnamespace::text)
              FROM pg_index i, unnest(indkey::int2[], indclass::oid[]) k (number, class), pg_opclass o,
                   pg_amop m, pg_operator p
              WHERE indrelid = attrelid AND indisunique AND k.number = attnum AND o.oid = k.class
                AND amopfamily = opcfamily AND amopstrategy = 3 AND amoplefttype = opcintype
                AND amoprighttype = opcintype AND p.oid = amopopr AND oprname = '='
                AND oprnamespace <> 'pg_catalog'::regnamespace)
      FROM pg_attribute LEFT JOIN pg_collation c ON c.oid = attcollation
      WHERE attrelid = {} AND attnum > 0 AND NOT attisdropped ORDER BY attnum)",
                                          target.shape.id))) {
    if (row.get<bool>(1)) {
      target.generated.insert(lower_case(row.get<std::string>(0)));
      continue;
    }
    const TargetColumn& column = target.shape.columns.at(target.comparisons.size());
    const auto collation = row.maybe<std::string>(3);
    target.comparisons.push_back(
        {Spelling(row.get<int>(2)),
         collation ? sql("COLLATE {}", Sql::verbatim(*collation)) : Sql{}});
    target.table.columns.push_back({{column.name}, column.type_name, column.in_key});
    if (const auto schema = row.maybe<std::string>(4)) {
      target.table.columns.back().equals = sql("OPERATOR({}.=)", Sql::verbatim(*schema));
    }
  }
}

Target describe(Session& session, const Shape& shape) {
  Target target{shape, {shape.name, {}, shape.partitioned}};
  describe_columns(session, target);
  std::map<RelationId, std::vector<std::string>> indexes;
  for (const Row& row : session.query(sql(R"(
      SELECT indexrelid, attname FROM pg_index JOIN pg_attribute ON attrelid = indrelid
      WHERE indrelid = {} AND indisunique AND indisvalid AND indpred IS NULL AND indexprs IS NULL
        AND attnum = ANY ((indkey::int2[])[0:indnkeyatts - 1]))",
                                          shape.id))) {
    indexes[row.get<RelationId>(0)].push_back(row.get<std::string>(1));
  }
  for (auto& [index, columns] : indexes) target.unique_keys.push_back(std::move(columns));
  return target;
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

bool needs_replica_role(Session& session, const Shape& shape, const std::vector<RelationId>& all) {
  const Row found = session.row(
      sql(R"(SELECT EXISTS (SELECT FROM pg_constraint WHERE contype = 'f' AND (confrelid = {}::oid
                              OR conrelid = {}::oid AND confrelid = ANY (ARRAY[{}]::oid[]))))",
          shape.id, shape.id, all));
  if (!found.get<bool>(0)) return false;
  try {
    session.execute(sql("SET session_replication_role = replica; RESET session_replication_role"));
  } catch (const Error& error) {
    if (error.state() != sqlstate::kInsufficientPrivilege) throw;
    throw Error(error.state(), "cannot load {} past its foreign keys", to_sql(shape.name).text())
        .with_hint("Drop them, or GRANT SET ON PARAMETER session_replication_role to target.user.");
  }
  return true;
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
  std::vector<RelationId> all;
  const auto for_each_mapping = [&](const auto& visit) {
    for (const SourceConfig& source : config.sources) {
      for (const Mapping& mapping : source.mappings) {
        try {
          visit(mapping);
        } catch (const Error& error) {
          throw mapping.target.location.blame(error);
        }
      }
    }
  };
  for_each_mapping([&](const Mapping& mapping) {
    const Shape shape = find_shape(session, mapping.target);
    Target& target = tables_.try_emplace(shape.id, describe(session, shape)).first->second;
    if (++target.sources == 1) all.push_back(shape.id);
    by_mapping_[&mapping] = &target;
  });
  for_each_mapping([&](const Mapping& mapping) {
    Target& target = *by_mapping_[&mapping];
    target.as_replica = needs_replica_role(session, target.shape, all);
  });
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
