#include "server/mirror/object.h"

#include "server/bridge/scope.h"
#include "server/bridge/spi.h"
#include "server/remote/command.h"

extern "C" {
#include "storage/lmgr.h"
}

namespace cleave::server {

ObjectName name_of(Object object) {
  const Row row = catalog_session().row(
      sql("SELECT upper(o.type) || ' ' || identity, o.type || ' ' || identity,"
          " format('cleave_internal.locate(%L, %L, %L)', a.type, object_names, object_args)"
          " FROM pg_identify_object({}, {}, 0) o, pg_identify_object_as_address({}, {}, 0) a",
          object.catalog, object.id, object.catalog, object.id));
  return {Sql::verbatim(row.get<std::string>(0)), row.get<std::string>(1),
          Sql::verbatim(row.get<std::string>(2))};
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
      "INSERT INTO cleave_internal.mirrored SELECT {}::oid, {}::oid, {}, {} WHERE NOT EXISTS ("
      "  SELECT FROM cleave_internal.mirrored"
      "  WHERE class = {}::oid AND object = {}::oid AND node_id = {})",
      object.catalog, object.id, copy.node, copy.created, object.catalog, object.id, copy.node));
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
  pg_call(LockDatabaseObject, object.catalog, object.id, kCopies, ExclusiveLock);
}

}  // namespace cleave::server
