#include "extension/cluster/mirror/object.h"

#include "extension/catalog/lookup.h"
#include "extension/cluster/request/command.h"
#include "extension/pg/scope.h"
#include "extension/pg/spi.h"

extern "C" {
#include "access/htup_details.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_type.h"
#include "storage/lmgr.h"
#include "utils/syscache.h"
}

namespace cleave::extension {

namespace {

// The list has the columns class and object.
std::map<Object, ObjectName> names_in(const Sql& list) {
  std::map<Object, ObjectName> names;
  for (const Row& row : catalog_session().query(
           sql("SELECT class::oid, object, upper(o.type) || ' ' || identity,"
               " o.type || ' ' || identity,"
               " format('cleave_internal.locate(%L, %L, %L)', a.type, object_names, object_args)"
               " FROM ({}) list, pg_identify_object(class, object, 0) o,"
               " pg_identify_object_as_address(class, object, 0) a WHERE identity IS NOT NULL",
               list))) {
    names[{row.get<Oid>(0), row.get<Oid>(1)}] = {Sql::verbatim(row.get<std::string>(2)),
                                                 row.get<std::string>(3),
                                                 Sql::verbatim(row.get<std::string>(4))};
  }
  return names;
}

}  // namespace

ObjectName name_of(Object object) {
  return names_in(sql("SELECT {}::oid AS class, {}::oid AS object", object.catalog, object.id))
      .at(object);
}

std::map<Object, ObjectName> names_of_copied_objects() {
  return names_in(sql("SELECT DISTINCT class, object FROM cleave_internal.mirrored"));
}

bool can_be_copied(Oid catalog) {
  static const std::set<Oid> catalogs = [] {
    const auto ids = catalog_session().values<Oid>(sql(
        "SELECT unnest(ARRAY['pg_class', 'pg_authid', 'pg_namespace', 'pg_extension', 'pg_type',"
        " 'pg_proc', 'pg_collation', 'pg_operator', 'pg_cast', 'pg_ts_config', 'pg_ts_dict'])"
        "::regclass::oid"));
    return std::set<Oid>(ids.begin(), ids.end());
  }();
  return catalogs.contains(catalog);
}

std::map<Object, std::vector<Copy>> all_copies(std::optional<Object> only) {
  std::map<Object, std::vector<Copy>> copies;
  for (const Row& row : catalog_session().query(sql(
           R"(SELECT class::oid, object, node_id, created, class <> 'pg_class'::regclass
                OR (object, node_id) IN (SELECT table_name, node_id FROM cleave_internal.shard)
                OR (object, node_id) IN (SELECT table_name, node_id FROM cleave_internal.job_target)
                OR object IN (SELECT table_name FROM cleave_internal.reference_table)
              FROM cleave_internal.mirrored JOIN cleave_internal.node USING (node_id)
              WHERE {} ORDER BY node_id)",
           only ? sql("class = {}::oid AND object = {}::oid", only->catalog, only->id)
                : sql("true")))) {
    std::vector<Copy>& of_object = copies[{row.get<Oid>(0), row.get<Oid>(1)}];
    if (row.get<bool>(4)) of_object.push_back({row.get<NodeId>(2), row.get<bool>(3)});
  }
  return copies;
}

const FormData_pg_constraint* find_constraint(Oid id) {
  HeapTuple row = pg_call([&] { return SearchSysCacheCopy1(CONSTROID, ObjectIdGetDatum(id)); });
  return row == nullptr ? nullptr : reinterpret_cast<Form_pg_constraint>(GETSTRUCT(row));
}

Object holder_of(const FormData_pg_constraint& constraint) {
  return constraint.contypid != InvalidOid ? Object{TypeRelationId, constraint.contypid}
                                           : Object{RelationRelationId, constraint.conrelid};
}

bool may_be_on_workers(Oid table) {
  return find_distributed_table(table) || is_reference_table(table) || job_using(table);
}

bool node_has(NodeId node, const ObjectName& name) {
  return NodeSession(node, Access::read).value<bool>(sql("SELECT {} IS NOT NULL", name.locator));
}

std::vector<Copy> copies_of(Object object) {
  std::vector<Copy> copies;
  for (const Row& row :
       catalog_session().query(sql("SELECT node_id, created FROM cleave_internal.mirrored"
                                   " JOIN cleave_internal.node USING (node_id)"
                                   " WHERE class = {}::oid AND object = {}::oid ORDER BY 1",
                                   object.catalog, object.id))) {
    copies.push_back({row.get<NodeId>(0), row.get<bool>(1)});
  }
  return copies;
}

void record_copy(Object object, Copy copy) {
  const InternalWrites internal;
  catalog_session().execute(sql(
      "INSERT INTO cleave_internal.mirrored SELECT class, object, {}, {}, address.*"
      " FROM (VALUES ({}::oid, {}::oid)) AS copied (class, object),"
      " pg_identify_object_as_address(class, object, 0) address WHERE NOT EXISTS ("
      "  SELECT FROM cleave_internal.mirrored"
      "  WHERE class = {}::oid AND object = {}::oid AND node_id = {})",
      copy.node, copy.created, object.catalog, object.id, object.catalog, object.id, copy.node));
}

void record_new_names() {
  const InternalWrites internal;
  catalog_session().execute(sql(R"(
      UPDATE cleave_internal.mirrored m SET (kind, names, arguments) = (type, object_names, object_args)
      FROM (SELECT DISTINCT class, object FROM cleave_internal.mirrored) copied,
           pg_identify_object_as_address(copied.class, copied.object, 0)
      WHERE (m.class, m.object) = (copied.class, copied.object)
        AND (names, arguments) <> (object_names, object_args))"));
}

void forget_copies(Object object) {
  const InternalWrites internal;
  catalog_session().execute(
      sql("DELETE FROM cleave_internal.mirrored WHERE class = {}::oid AND object = {}::oid",
          object.catalog, object.id));
}

void take_turn_on(Object object) {
  // The server's own locks on objects have zero here, so this one is in nobody else's way.
  constexpr std::uint16_t kCopies = 0xC1EA;
  // A role belongs to the whole server, and another database may be giving it to the same worker.
  pg_call(object.catalog == AuthIdRelationId ? LockSharedObject : LockDatabaseObject,
          object.catalog, object.id, kCopies, ExclusiveLock);
}

}  // namespace cleave::extension
