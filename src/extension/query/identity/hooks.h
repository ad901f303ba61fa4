#pragma once

// On a plain table a row has one place, and keeps its identity when its key changes. These hooks
// give a distributed table the same, although the server takes its shards for partitions.

namespace cleave::extension {

// Call while the library is preloaded, after routing: a ctid must be rewritten before a query is
// routed, and a stub's paths replaced before those by ctid are added. Random distribution comes
// later, and keeps its rows from crossing.
void install_identity_hooks();

}  // namespace cleave::extension
