#include "tools/copier/checks.h"

#include <algorithm>

namespace cleave::copier {
namespace {

Sql tree_of(const QualifiedName& table) {
  // As an array, since a join with the function's presumed thousand rows would read the whole
  // catalog.
  return sql("ANY (ARRAY(SELECT relid FROM pg_partition_tree({})) || {})", regclass(table),
             regclass(table));
}

}  // namespace

std::vector<RelationId> members_of(Session& session, const QualifiedName& table) {
  if (!exists(session, table)) return {};
  return session.values<RelationId>(sql("SELECT oid FROM pg_class WHERE oid = {}", tree_of(table)));
}

void check_durable(Session& target, const Table& table) {
  if (target.value<bool>(sql("SELECT bool_and(relpersistence = 'p') FROM pg_class WHERE oid = {}",
                             tree_of(table.target))))
    return;
  throw Error(sqlstate::kNotSupported, "{} is unlogged, so a crash would lose copied rows",
              shown(table.target))
      .with_hint("Run ALTER TABLE … SET LOGGED on it and its partitions.");
}

void check_snapshots_last(Session& node) {
  if (node.value<bool>(
          sql("SELECT coalesce(current_setting('old_snapshot_threshold', true), '-1') = '-1'")))
    return;
  throw Error(sqlstate::kWrongState,
              "old_snapshot_threshold lets VACUUM remove rows during the copy")
      .with_hint("Set it to -1 on every server of the source, and restart them.");
}

void check_readable(Session& source, const Table& table) {
  const Row facts = source.row(
      sql("SELECT bool_or(row_security_active(oid)), bool_or(relkind = 'f') FROM pg_class"
          " WHERE oid = {}",
          tree_of(table.source)));
  if (facts.get<bool>(0)) {
    throw Error(sqlstate::kInsufficientPrivilege, "row security could hide rows of {}",
                shown(table.source))
        .with_hint("Connect to the source as a role with BYPASSRLS.");
  }
  if (facts.get<bool>(1)) {
    throw Error(sqlstate::kNotSupported, "{} has a foreign partition", shown(table.source))
        .with_hint("Copy its partitions one by one, each from the server that holds it.");
  }
  check_snapshots_last(source);
  source.execute(sql("SELECT * FROM {} LIMIT 0", table.source));
}

void check_followable(Session& source, const Table& table) {
  const Row facts = source.row(sql(
      R"(SELECT current_setting('wal_level') = 'logical',
                bool_and(relpersistence = 'p'),
                count(DISTINCT identity) = 1 AND count(identity) = count(*),
                current_setting('server_version_num')::int >= 180000 AND bool_or(EXISTS (
                    SELECT FROM pg_attribute
                    WHERE attrelid = c.oid AND attgenerated <> '' AND NOT attisdropped
                      AND (relreplident = 'f' OR attname = ANY (identity))))
         FROM pg_class c, LATERAL (SELECT CASE WHEN relreplident = 'f' THEN ARRAY[]::name[] ELSE (
             SELECT array_agg(attname ORDER BY attname) FROM pg_index JOIN pg_attribute
                 ON attrelid = indrelid AND attnum = ANY (indkey)
             WHERE indrelid = c.oid AND indimmediate AND CASE relreplident
                 WHEN 'd' THEN indisprimary WHEN 'i' THEN indisreplident END) END) i (identity)
         WHERE oid = {})",
      tree_of(table.source)));
  const auto refusal = [&](std::string_view reason) {
    return Error(sqlstate::kWrongState, "cannot follow {}: {}", shown(table.source), reason);
  };
  if (!facts.get<bool>(0)) {
    throw refusal("the source does not log enough").with_hint("Set wal_level = logical there.");
  }
  if (!facts.get<bool>(1))
    throw refusal("it is unlogged").with_hint("Run ALTER TABLE … SET LOGGED.");
  if (!facts.get<bool>(2)) {
    throw refusal("it has no replica identity")
        .with_hint(
            "Add a primary key, or run ALTER TABLE {} REPLICA IDENTITY FULL, also on any "
            "partitions of your own.",
            to_sql(table.source).text());
  }
  // The server would refuse the application's updates and deletes once the table is published.
  if (facts.get<bool>(3)) {
    throw refusal("its replica identity has a generated column")
        .with_hint("Give it a primary key or an identity index of ordinary columns.");
  }
  if (std::ranges::any_of(table.columns, &Column::generated)) {
    throw refusal("changes lack its generated columns")
        .with_hint("Generate them in the target too.");
  }
}

bool has_unique_index(Session& session, const QualifiedName& table) {
  return session.value<bool>(sql(
      "SELECT count(*) > 0 FROM pg_index WHERE indrelid = {} AND (indisunique OR indisexclusion)",
      tree_of(table)));
}

bool check_triggers(Session& target, const std::vector<Table>& tables) {
  if (target.value<bool>(
          sql("SELECT has_parameter_privilege('session_replication_role', 'SET')"))) {
    return true;
  }
  for (const Table& table : tables) {
    if (target.value<bool>(sql("SELECT count(*) > 0 FROM pg_trigger WHERE tgenabled = 'O'"
                               " AND tgrelid = {}",
                               tree_of(table.target)))) {
      throw Error(sqlstate::kInsufficientPrivilege,
                  "the role may not turn off the triggers and foreign keys of {}",
                  shown(table.target))
          .with_hint(
              "Run GRANT SET ON PARAMETER session_replication_role TO the role, in the target.");
    }
  }
  return false;
}

}  // namespace cleave::copier
