#pragma once

namespace cleave::extension {

// Refuses what privileges allow and a plain table gives no way to do: a write or DDL by a user's
// function on a worker, a write to a shard or to cleave's catalog as pg_write_all_data, and the use
// of a job's new shards by anyone but their owner.
void install_rights_guard();

}  // namespace cleave::extension
