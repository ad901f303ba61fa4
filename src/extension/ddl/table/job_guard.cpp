#include "extension/ddl/table/job_guard.h"

#include "core/base/cached.h"
#include "core/job/names.h"
#include "extension/catalog/lookup.h"
#include "extension/catalog/relations.h"
#include "extension/catalog/scan.h"
#include "extension/pg/names.h"
#include "extension/pg/scope.h"
#include "extension/pg/spi.h"

extern "C" {
#include "catalog/namespace.h"
#include "catalog/pg_inherits.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
}

namespace cleave::extension {
namespace {

[[noreturn]] void refuse(const std::string& object, JobId job, const std::string& reason) {
  throw Error(sqlstate::kInUse, "cannot change or drop {} during job {}", object, job.value())
      .with_detail("{}", reason)
      .with_hint("Wait for the job with cleave.wait({0}), or end it with cleave.cancel({0}).",
                 job.value());
}

[[noreturn]] void refuse_on_behalf_of(const std::string& object, const TableInJob& busy) {
  refuse(object, busy.job,
         fmt::format("The job is copying \"{}\", which depends on it.", relation_name(busy.table)));
}

std::optional<JobId> job_affected_by(Oid table) {
  if (const auto job = job_using(table)) return job;
  if (const auto shard = find_shard(table)) return job_using(shard->table);
  if (!find_distributed_table(table)) return std::nullopt;
  // DDL reaches the partitions, one of which may have a job of its own.
  for (const Oid partition : oids_of(pg_call(find_all_inheritors, table, NoLock, nullptr))) {
    if (const auto job = job_using(partition)) return job;
  }
  return std::nullopt;
}

// Those with a column of the type, or of a domain, array, range or row that contains it.
std::vector<Oid> tables_storing(Oid type) {
  return catalog_session().values<Oid>(sql(R"(
      WITH RECURSIVE container(type, relation) AS (
          SELECT {}::oid, 0::oid
        UNION
          SELECT coalesce(c.reltype, objid), coalesce(c.oid, 0)
          FROM container
          JOIN pg_depend ON refclassid = 'pg_type'::regclass AND refobjid = type
          LEFT JOIN pg_class c ON classid = 'pg_class'::regclass AND c.oid = objid AND objsubid > 0
          WHERE classid = 'pg_type'::regclass OR c.oid IS NOT NULL)
      SELECT relation FROM container)",
                                           type));
}

}  // namespace

std::vector<TableInJob> tables_in_jobs() {
  static Cached<std::vector<TableInJob>> known;
  return known.get(catalog_version(), [] {
    std::vector<TableInJob> found;
    scan_catalog(CatalogTable::job_table, std::nullopt, [&](const CatalogRow& row) {
      found.push_back({DatumGetObjectId(row[0].value()), JobId{DatumGetInt64(row[1].value())}});
    });
    return found;
  });
}

void refuse_during_job(Oid relation) {
  if (relation == InvalidOid || tables_in_jobs().empty()) return;
  const Oid table = table_of(relation);
  if (const std::optional<JobId> job = job_affected_by(table)) {
    refuse(fmt::format("\"{}\"", relation_name(table)), *job,
           is_scratch_relation(table)
               ? "It is one of the new shards that the job is filling."
               : "The job is copying the table's rows, and the change would not reach the copy.");
  }
}

void refuse_during_job_on_type(Oid type) {
  const std::vector<TableInJob> busy = tables_in_jobs();
  if (type == InvalidOid || busy.empty()) return;
  for (const Oid table : tables_storing(type)) {
    const auto found = std::ranges::find(busy, table, &TableInJob::table);
    if (found == busy.end()) continue;
    refuse_on_behalf_of(fmt::format("type {}", pg_call(format_type_be, type)), *found);
  }
}

void refuse_during_job_on_schema(const char* schema) {
  const Oid id = pg_call(get_namespace_oid, schema, /*missing_ok=*/true);
  for (const TableInJob& busy : tables_in_jobs()) {
    if (id != InvalidOid && pg_call(get_rel_namespace, busy.table) == id) {
      refuse_on_behalf_of(fmt::format("schema \"{}\"", schema), busy);
    }
  }
}

void refuse_during_job_on_publication(const char* publication) {
  for (const TableInJob& busy : tables_in_jobs()) {
    if (publication == job::publication_name(busy.job)) {
      refuse(fmt::format("publication \"{}\"", publication), busy.job,
             "The job follows its table's changes through that publication.");
    }
  }
}

}  // namespace cleave::extension
