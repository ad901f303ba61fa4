#include "sync/targets.h"
#include "pq/timeouts.h"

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

load::TargetTable table_of(const Shape& shape) {
  load::TargetTable table{shape.name, {}, shape.partitioned};
  for (const TargetColumn& column : shape.columns) {
    table.columns.push_back({{column.name}, column.type_name, column.in_key});
  }
  return table;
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
    Target& target = tables_.try_emplace(shape.id, Target{shape, table_of(shape)}).first->second;
    if (++target.sources == 1) all.push_back(shape.id);
    by_mapping_[&mapping] = &target;
  });
  for_each_mapping([&](const Mapping& mapping) {
    Target& target = *by_mapping_[&mapping];
    target.as_replica = needs_replica_role(session, target.shape, all);
  });
}

}  // namespace cleave::sync
