#pragma once

// A dump's script has a statement for a distributed table and one for each of its shards, where a
// user's statement on the table is enough. Any role can send what such a script sends, with the
// same settings. So whatever is let through here leaves the table whole.

#include "extension/pg/statement.h"

namespace cleave::extension {

// Whether a restore has yet to bring this index or action to the table, and then to each shard. If
// so, it is no longer awaited. The dump lists these in cleave_internal.distributed_table.
bool take_awaited(const IndexStmt* command, Oid table);
bool take_awaited(const AlterTableStmt* command, Oid table);

// A dump of version 0.1 has no such list: see dumped_parts.h.
bool came_from_dump_without_list(Oid table);

// Whether the action gives a restored shard the replica identity that its table has or is to get.
bool restores_identity(const AlterTableCmd* action, Oid shard);

// pg_restore --clean drops each shard, and each shard's part of a key, before the whole. Skipping
// those statements leaves them to go with it. These return whether they have said so.
bool skip_if_cleaning(const DropStmt* command);
bool skip_if_cleaning(const AlterTableStmt* command);
// Whether this session has sent such a DROP TABLE, and so is replacing what the database holds.
bool has_been_cleaning();

}  // namespace cleave::extension
