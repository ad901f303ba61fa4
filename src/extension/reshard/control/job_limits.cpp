#include "extension/reshard/control/job_limits.h"

#include "extension/catalog/scan.h"
#include "extension/pg/spi.h"

namespace cleave::extension {

std::string limits_of_caller() {
  return catalog_session().value<std::string>(sql(R"(
      SELECT coalesce(string_agg(format(' -c %s=%s', name, setting), ''), '') FROM pg_settings
      WHERE name IN ('hash_mem_multiplier', 'maintenance_work_mem',
                     'max_parallel_maintenance_workers', 'temp_file_limit', 'work_mem')
        AND source IN ('global', 'database', 'user', 'database user', 'client', 'session'))"));
}

void store_limits(JobId job, const std::string& limits) {
  catalog_session().execute(
      sql("UPDATE cleave_internal.job SET limits = {} WHERE job_id = {}", Text{limits}, job));
}

pq::Address within_limits(JobId job, pq::Address address) {
  if (!extension_installed()) return address;
  for (const std::string& limits : catalog_session().values<std::string>(
           sql("SELECT limits FROM cleave_internal.job WHERE job_id = {}", job))) {
    address["options"] += limits;
  }
  return address;
}

}  // namespace cleave::extension
