#pragma once

#include "extension/pg/steps.h"

namespace cleave::extension {

// These refuse what privileges allow and a plain table gives no way to do: a write or DDL by a
// user's function on a worker, a write to a shard or to cleave's catalog as pg_write_all_data, and
// the use of a job's new shards by anyone but their owner.
void check_accesses(const List* all_rights);
void refuse_ddl_of_users_function(Statement& statement);

}  // namespace cleave::extension
