#pragma once

// Each throws, with the remedy, before any row moves.

#include "tools/copier/table.h"

namespace cleave::copier {

// The table and its partitions, if it exists.
std::vector<RelationId> members_of(Session& session, const QualifiedName& table);

// That every row can be read.
void check_readable(Session& source, const Table& table);
// That no crash empties it while its chunks stay marked as finished.
void check_durable(Session& target, const Table& table);
// That VACUUM spares the rows which a shared snapshot sees.
void check_snapshots_last(Session& node);
// That its changes can be published without making the application's writes fail.
void check_followable(Session& source, const Table& table);
// Whether an index, also of a partition, refuses some rows because of others.
bool has_unique_index(Session& session, const QualifiedName& table);
// Whether the role may turn triggers off. Throws if it may not and a target has some.
bool check_triggers(Session& target, const std::vector<Table>& tables);

}  // namespace cleave::copier
