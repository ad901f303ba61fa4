#include "extension/upkeep/backup/upgrade.h"

#include "core/job/names.h"
#include "extension/cluster/node/directory.h"
#include "extension/cluster/reference/triggers.h"
#include "extension/pg/scope.h"
#include "extension/pg/spi.h"
#include "extension/pg/system_row.h"
#include "extension/reshard/steps/scratch.h"

extern "C" {
#include "access/xact.h"
#include "catalog/pg_publication.h"
#include "executor/executor.h"
}

namespace cleave::extension {
namespace {

// The table is empty until the files are in place. The old server must not be written to either.
bool was_upgraded() {
  Session& catalog = catalog_session();
  return catalog.value<bool>(sql("SELECT EXISTS (SELECT FROM pg_extension WHERE extname = 'cleave')"
                                 " AND to_regclass('cleave_internal.installation') IS NOT NULL")) &&
         !catalog
              .query(sql("SELECT FROM cleave_internal.installation i, pg_control_system() c"
                         " WHERE i.system_identifier <> c.system_identifier"))
              .empty();
}

// The others keep their OIDs. An object may get the old OID of another, so all rows go first.
void relocate_mirrored_objects() {
  catalog_session().execute(sql(R"(
      WITH old AS (DELETE FROM cleave_internal.mirrored
                   WHERE class <> ALL (ARRAY['pg_class', 'pg_type', 'pg_authid']::regclass[])
                   RETURNING class, cleave_internal.locate(kind, names, arguments) AS object,
                             node_id, created, kind, names, arguments)
      INSERT INTO cleave_internal.mirrored
      SELECT * FROM old WHERE object IS NOT NULL ORDER BY object ON CONFLICT DO NOTHING)"));
}

// A dump does not say that a publication belongs to an extension.
void reclaim_job_publications() {
  for (const JobId job : catalog_session().values<JobId>(
           sql("SELECT job_id FROM cleave_internal.job WHERE finished_at IS NULL"))) {
    for (const Oid publication : catalog_session().values<Oid>(
             sql("SELECT p.oid FROM pg_publication p JOIN pg_roles r ON r.oid = pubowner"
                 " WHERE pubname = {} AND rolsuper",
                 Text{job::publication_name(job)}))) {
      leave_extension(address_of(PublicationRelationId, publication));
      join_extension(address_of(PublicationRelationId, publication));
    }
  }
}

// pg_upgrade does not carry the server's notes over, and until it ends only SQL sees the catalog.
void list_cluster_again() {
  Session& catalog = catalog_session();
  std::vector<ClusterNode> workers;
  for (const Row& row :
       catalog.query(sql("SELECT node_id, host, port FROM cleave_internal.node"))) {
    workers.push_back({row.get<NodeId>(0), row.get<std::string>(1), row.get<int>(2), 0});
  }
  for (const std::string& cluster : catalog.values<std::string>(
           sql("SELECT cluster_id FROM cleave_internal.membership WHERE node_id = 0"))) {
    const DatabaseId database{MyDatabaseId};
    // Through JSON, because the extension may be of a release that lacks the column.
    const Row run =
        catalog.row(sql("SELECT to_jsonb(i) ->> 'run' FROM cleave_internal.installation i"));
    list_upgraded_cluster(database, listed_cluster(database).value_or(cluster), workers,
                          run.maybe<std::string>(0));
  }
}

}  // namespace

void finish_upgrade() {
  if (!was_upgraded()) return;
  // The database may be read-only by default.
  XactReadOnly = false;
  const InternalWrites internal;
  const ActAs superuser = ActAs::superuser();
  std::ranges::for_each(reference_tables_without_triggers(), add_reference_triggers);
  relocate_mirrored_objects();
  reclaim_job_publications();
  list_cluster_again();
  catalog_session().execute(
      sql("UPDATE cleave_internal.installation"
          " SET system_identifier = (SELECT system_identifier FROM pg_control_system())"));
}

void finish_upgrade_in_pg_upgrade(QueryDesc* /*query*/, int /*flags*/) {
  static bool has_looked = false;
  if (IsBinaryUpgrade && !std::exchange(has_looked, true)) pg_entry(finish_upgrade);
}

}  // namespace cleave::extension
