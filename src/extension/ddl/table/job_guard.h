#pragma once

// Refuses changes to what a job is working on, with SQLSTATE 55006 and the job's id.

#include "core/base/ids.h"
#include "extension/pg/guard.h"

namespace cleave::extension {

struct TableInJob {
  Oid table;
  JobId job;
};

// The tables of all unfinished jobs. Cached.
std::vector<TableInJob> tables_in_jobs();

// For a table, a shard, a scratch shard, or an index of one. Does nothing for InvalidOid.
void refuse_during_job(Oid relation);

// For a change to the way in which the type's values are written out, which is how a job moves
// them.
void refuse_during_job_on_type(Oid type);

void refuse_during_job_on_schema(const char* schema);
void refuse_during_job_on_publication(const char* publication);

}  // namespace cleave::extension
