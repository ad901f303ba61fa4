#pragma once

#include "extension/pg/guard.h"
#include "extension/pg/steps.h"

struct SnapshotData;

namespace cleave::extension {

// A snapshot from before a cutover would see too few rows in the new shards. These steps give a
// statement that only waited for the cutover a new snapshot, and refuse the others with SQLSTATE
// 40001.
void guard_snapshot_of_query(QueryDesc* query, int flags);
void renew_snapshot_of_statement(Statement& statement);

// The same refusal, for a shard that a plan picks only at execution.
void require_snapshot_after_cutover(Oid shard, SnapshotData* snapshot);

// The same refusal, for a serializable writer whose predicate locks a cutover has made void.
void guard_serializable_commit();

// Call after a cutover: the statement that made it has such a snapshot too.
void note_own_cutover();

}  // namespace cleave::extension
