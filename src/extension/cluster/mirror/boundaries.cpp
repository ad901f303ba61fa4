#include "extension/cluster/mirror/boundaries.h"

#include "extension/cluster/node/nodes.h"
#include "extension/cluster/request/command.h"
#include "extension/pg/spi.h"

namespace cleave::extension {

void require_adoptable(NodeId node, Object object) {
  const auto owner = catalog_session().values<std::string>(
      sql("SELECT rolname FROM pg_roles"
          " WHERE oid = cleave_internal.owner_of({}::oid, {}::oid) AND NOT rolsuper",
          object.catalog, object.id));
  if (owner.empty()) return;
  const ObjectName name = name_of(object);
  // What initdb made is on every server, and an empty schema has nothing to give away.
  const auto keeper =
      NodeSession(node, Access::read)
          .values<std::string>(sql(R"(SELECT pg_get_userbyid(keeper)
             FROM (SELECT {}::oid, {}) o (class, id), cleave_internal.owner_of(class, id) keeper
             WHERE id >= 16384
               AND NOT EXISTS (SELECT FROM pg_roles
                               WHERE rolname = {} AND pg_has_role(oid, keeper, 'USAGE'))
               AND (class <> 'pg_namespace'::regclass
                    OR EXISTS (SELECT FROM pg_depend
                               WHERE (refclassid, refobjid, deptype) = (class, id, 'n'))))",
                                   object.catalog, name.locator, Text{owner.front()}));
  if (keeper.empty()) return;
  throw Error(sqlstate::kWrongState, "{} already has a {}", find_node(node).title(), name.title)
      .with_detail("It belongs to \"{}\" there, and to \"{}\" here.", keeper.front(), owner.front())
      .with_hint("Drop or rename it on the node, or give it the same owner there.");
}

std::string schemas_to_lend(Object object, const std::string& of_caller) {
  return catalog_session().value<std::string>(sql(
      R"(WITH own (class, id) AS (SELECT {}::oid, {}::oid),
         part AS (
             TABLE own
             UNION SELECT classid, objid FROM pg_depend, own
                   WHERE (refclassid, refobjid) = (class, id) AND deptype IN ('a', 'i')
             UNION SELECT class, indexrelid FROM pg_index, own
                   WHERE (class, id) = ('pg_class'::regclass, indrelid)),
         used (class, id) AS (
             SELECT refclassid, refobjid FROM part JOIN pg_depend ON (classid, objid) = (class, id)),
         named AS (
             TABLE used
             -- A cast is written with the name of its function's type.
             UNION SELECT refclassid, refobjid FROM used JOIN pg_depend ON (classid, objid) = (class, id)
                   WHERE (class, refclassid) = ('pg_proc'::regclass, 'pg_type'::regclass))
         SELECT ARRAY(
             SELECT nspname FROM pg_namespace n, cleave_internal.owner_of({}::oid, {}::oid) owner
             WHERE (n.tableoid, n.oid) IN (SELECT class, object FROM cleave_internal.mirrored)
               AND (has_schema_privilege(owner, n.oid, 'USAGE')
                    OR quote_ident(nspname) IN (SELECT schema FROM named, pg_identify_object(class, id, 0))
                    OR strpos({}, quote_ident(nspname) || '.') > 0
                       AND has_schema_privilege({}::oid, n.oid, 'USAGE'))))",
      object.catalog, object.id, object.catalog, object.id, Text{of_caller}, GetOuterUserId()));
}

}  // namespace cleave::extension
