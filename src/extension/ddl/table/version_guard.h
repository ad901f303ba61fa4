#pragma once

// While the extension's version is not the library's, cleave's functions and tables are refused.
// All else goes on, and so does pg_dump, which reads each shard and reference table by its own
// name.

#include "extension/pg/guard.h"
#include "extension/pg/steps.h"

namespace cleave::extension {

void refuse_query_across_versions(QueryDesc* query, int flags);
void refuse_copy_across_versions(Statement& statement);
void refuse_use_across_versions(const ObjectEvent& event);

// Throws if the versions differ and the relation is cleave's.
void refuse_change_across_versions(Oid relation);

}  // namespace cleave::extension
