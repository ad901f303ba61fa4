#include "extension/reshard/record/job_row.h"

#include "extension/pg/spi.h"

namespace cleave::extension {

JobId insert_job(const Request& request) {
  return catalog_session().value<JobId>(
      sql("INSERT INTO cleave_internal.job (kind, table_name, submitted_by, may_cut_over, {})"
          " VALUES ({}, {}, {}, {}, {}) RETURNING job_id",
          job::pinned_columns(), Text{std::string{name_of(request.kind)}},
          request.table != InvalidOid ? std::optional{request.table} : std::nullopt, request.role,
          !request.manual_cutover, request.settings));
}

void require_job_rights(JobId job) {
  const Oid role = GetUserId();
  job::Record(catalog_session(), job).read();
  if (catalog_session().value<bool>(
          sql("SELECT cleave_internal.may_control({}, submitted_by, table_name)"
              " FROM cleave_internal.job WHERE job_id = {}",
              role, job))) {
    return;
  }
  throw Error(sqlstate::kInsufficientPrivilege, "permission denied for job {}", job.value())
      .with_hint("Connect as the role that submitted it, or as the owner of its table.");
}

}  // namespace cleave::extension
