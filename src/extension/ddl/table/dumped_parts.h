#pragma once

// Nothing tells a statement of a dump of version 0.1 from a user's. So on a table from such a dump,
// an index or key always reaches the shards at once. If the dump then brings each shard's part,
// that takes the place of the one that was built.

#include "extension/pg/statement.h"

namespace cleave::extension {

// Call before a statement that defines something. Returns true if it has nothing left to do.
bool make_way_for_dumped_part(const Node* tree);

}  // namespace cleave::extension
