#include "extension/ddl/table/lost_parts.h"

#include "extension/catalog/lookup.h"
#include "extension/catalog/scan.h"
#include "extension/catalog/statement_source.h"
#include "extension/pg/names.h"
#include "extension/pg/spi.h"
#include "extension/reshard/steps/in_transaction.h"

extern "C" {
#include "access/xact.h"
#include "catalog/namespace.h"
#include "catalog/objectaccess.h"
#include "catalog/objectaddress.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_namespace.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"
}

namespace cleave::extension {
namespace {

LostParts* watching = nullptr;

// The server lets a role drop what it owns, and what is in a schema that it owns.
bool may_drop(ObjectAddress object) {
  return catalog_session().value<bool>(sql(
      "SELECT coalesce(pg_has_role({}::oid, cleave_internal.owner_of({}::oid, {}::oid), 'USAGE')"
      " OR (SELECT pg_has_role({}::oid, nspowner, 'USAGE') FROM pg_namespace"
      "     WHERE oid = (pg_identify_object({}, {}, 0)).schema::regnamespace), true)",
      GetUserId(), object.classId, object.objectId, GetUserId(), object.classId, object.objectId));
}

// A query for the catalog and the id of each. Empty if the statement is going to be refused.
std::optional<Sql> objects_named_by(const DropStmt* command) {
  std::vector<Sql> objects;
  for (Node* name : nodes_of<Node>(command->objects)) {
    const ObjectAddress object = pg_call([&] {
      Relation relation = nullptr;
      const ObjectAddress found =
          get_object_address(command->removeType, static_cast<Node*>(copyObjectImpl(name)),
                             &relation, AccessShareLock, /*missing_ok=*/true);
      if (relation != nullptr) RelationClose(relation);
      return found;
    });
    if (object.objectId == InvalidOid && command->missing_ok) continue;
    if (object.objectId == InvalidOid || !may_drop(object)) return std::nullopt;
    objects.push_back(sql("({}::oid, {}::oid)", object.classId, object.objectId));
  }
  return objects.empty() ? std::nullopt : std::optional{sql("VALUES {}", objects)};
}

std::optional<Sql> objects_named_by(const DropOwnedStmt* command) {
  std::vector<Oid> roles;
  for (const RoleSpec* name : nodes_of<RoleSpec>(command->roles)) {
    roles.push_back(pg_call(get_rolespec_oid, name, /*missing_ok=*/false));
    if (!pg_call(has_privs_of_role, GetUserId(), roles.back())) return std::nullopt;
  }
  return sql(
      "SELECT classid, objid FROM pg_shdepend WHERE dbid = {} AND deptype = 'o'"
      " AND refobjid IN ({})",
      MyDatabaseId, roles);
}

bool cascades(const Node* statement) {
  if (IsA(statement, DropOwnedStmt)) {
    return castNode(DropOwnedStmt, statement)->behavior == DROP_CASCADE;
  }
  if (!IsA(statement, DropStmt)) return false;
  const auto* command = castNode(DropStmt, statement);
  return command->behavior == DROP_CASCADE && command->removeType != OBJECT_TRIGGER &&
         command->removeType != OBJECT_RULE && command->removeType != OBJECT_POLICY &&
         command->removeType != OBJECT_INDEX;
}

bool has_droppable_keys() {
  return catalog_session().value<bool>(
      sql("SELECT EXISTS (SELECT FROM cleave_internal.distributed_table"
          " JOIN pg_attribute ON (attrelid, attname) = (table_name, distribution_column)"
          " JOIN pg_partitioned_table ON partrelid = table_name"
          " WHERE greatest(atttypid, attcollation, partclass[0]) >= {})",
          FirstNormalObjectId));
}

// Follows the server's dependencies, but for those that a table has because it has shards. A part
// takes its whole with it, as a member does its extension.
std::vector<Oid> tables_losing_key(const Sql& named) {
  return catalog_session().values<Oid>(sql(R"(
      WITH RECURSIVE of_key(relation, number, class, object) AS (
          SELECT table_name::oid, attnum, v.*
          FROM cleave_internal.distributed_table
          JOIN pg_attribute ON (attrelid, attname) = (table_name, distribution_column)
          JOIN pg_partitioned_table ON partrelid = table_name AND partattrs[0] = attnum,
          LATERAL (VALUES ('pg_collation'::regclass::oid, partcollation[0]),
                          ('pg_opclass'::regclass, partclass[0])) v
          WHERE table_name IN (SELECT table_name FROM cleave_internal.shard WHERE relation IS NOT NULL)
      ), doomed(class, object, number) AS (
          SELECT *, 0 FROM ({}) named
        UNION
          SELECT next.* FROM doomed, LATERAL (
              SELECT classid, objid, objsubid FROM pg_depend
              WHERE (refclassid, refobjid) = (class, object) AND number IN (0, refobjsubid)
                AND (classid <> 'pg_class'::regclass OR objsubid <> 0 OR (objid, refclassid, refobjid)
                     NOT IN (SELECT k.relation, k.class, k.object FROM of_key k))
            UNION ALL
              SELECT refclassid, refobjid, refobjsubid FROM pg_depend
              WHERE (classid, objid, objsubid) = (class, object, number) AND deptype IN ('i', 'e')
                AND (classid <> 'pg_class'::regclass OR objsubid = 0 OR objid NOT IN (
                     SELECT relation FROM of_key))) next)
      SELECT DISTINCT pg_partition_root(relation)::oid FROM of_key
      WHERE (('pg_class'::regclass::oid, relation, number::int) IN (TABLE doomed)
             OR (class, object, 0) IN (TABLE doomed))
        AND ('pg_class'::regclass::oid, relation, 0) NOT IN (TABLE doomed)
      ORDER BY 1)",
                                           named));
}

}  // namespace

LostParts::LostParts() : outer_(std::exchange(watching, this)) {}

LostParts::~LostParts() { watching = outer_; }

void LostParts::note(Oid relation, int column, bool dropped) {
  if (column != 0) {
    reshaped_types_.insert(pg_call(get_rel_type_id, relation));
  } else if (const std::optional<Shard> shard = dropped ? find_shard(relation) : std::nullopt) {
    shards_[shard->table] = relation_name(relation);
  }
}

void LostParts::require_none() const {
  for (const auto& [table, shard] : shards_) {
    if (!relation_exists(table)) continue;
    throw Error(sqlstate::kDependentObjects, "cannot drop shard \"{}\"", shard)
        .with_detail("It holds a share of the rows of \"{}\".", relation_name(table))
        .with_hint("Drop the table, or use cleave.merge_shards() to have fewer shards.");
  }
  if (reshaped_types_.empty() || this_node() != kCoordinator || !extension_installed() ||
      versions_differ())
    return;
  for (const Row& row : catalog_session().query(sql(
           "SELECT type::regtype, table_name FROM cleave_internal.key_types() WHERE type IN ({})",
           std::vector(reshaped_types_.begin(), reshaped_types_.end())))) {
    throw Error(sqlstate::kNotSupported, "cannot add or drop an attribute of type {}",
                row.get<std::string>(0))
        .with_detail("Its attributes decide which shard of {} holds each row.",
                     row.get<std::string>(1))
        .with_hint(
            "First choose another column with alter_distributed_table(), or call "
            "undistribute_table().");
  }
}

void undistribute_before_cascade(const Node* statement) {
  if (!cascades(statement) || this_node() != kCoordinator || !has_droppable_keys()) return;
  const std::optional<Sql> named = IsA(statement, DropStmt)
                                       ? objects_named_by(castNode(DropStmt, statement))
                                       : objects_named_by(castNode(DropOwnedStmt, statement));
  if (!named) return;
  for (const Oid table : tables_losing_key(*named)) {
    report(NOTICE, fmt::format("undistributing table \"{}\", whose distribution column is dropped",
                               relation_name(table)));
    Request request;
    request.kind = JobKind::undistribute;
    request.table = table;
    request.role = relation_owner(table);
    request.cascade = false;
    request.search_path = namespace_search_path;
    reshape_in_transaction(request);
    pg_call(CommandCounterIncrement);
  }
}

void note_lost_part(const ObjectEvent& event) {
  if (watching != nullptr && event.catalog == RelationRelationId && !is_cleaves_own_work() &&
      (event.type == OAT_DROP || event.type == OAT_POST_CREATE)) {
    pg_entry([&] { watching->note(event.id, event.column, event.type == OAT_DROP); });
  }
}

}  // namespace cleave::extension
