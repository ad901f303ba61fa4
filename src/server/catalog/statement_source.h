#pragma once

// Where a statement comes from.

#include "server/bridge/guard.h"

namespace cleave::server {

bool is_cleaves_own_work();

// On a worker: whether the session is one of the coordinator's.
bool is_from_coordinator();

// Whether the session has the settings with which every pg_dump script begins.
bool is_dump_script();

// Whether a dump script is at work on a table that came, with its shards, from a dump. Such a
// script has a statement for each shard, so its statements on the table must not reach them.
bool is_being_restored(Oid table);

}  // namespace cleave::server
