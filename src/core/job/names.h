#pragma once

// What a job calls the things that it makes. Each name follows from the job's id, so the job's
// row is the record of them all, made before any of them exists.

#include <fmt/core.h>

#include <string>

#include "core/base/ids.h"

namespace cleave::job {

// Slots and roles belong to the whole server, and job ids to one database.
inline std::string slot_name(DatabaseId database, JobId job) {
  return fmt::format("cleave_{}_{}", database.value(), job.value());
}
inline std::string role_name(DatabaseId database, JobId job) {
  return fmt::format("cleave_job_{}_{}", database.value(), job.value());
}
inline std::string publication_name(JobId job) { return fmt::format("cleave_job_{}", job.value()); }
inline std::string application_name(JobId job) { return fmt::format("cleave job {}", job.value()); }

}  // namespace cleave::job
