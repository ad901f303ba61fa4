#pragma once

// Any session can take any application name. So each of cleave's also holds an advisory lock that
// SQL cannot take, whose key is the number of its job or of its backend on the coordinator.

#include <cstdint>

#include "core/base/sql.h"

namespace cleave::job {

// The server's own advisory locks are of kinds 1 and 2.
enum class Mark : std::uint16_t { job = 0x41E0, link = 0x41E1 };

// A query for the `pid` and `number` of this database's sessions that have the mark.
inline Sql sessions_with(Mark mark) {
  return sql(
      "SELECT pid, classid::bigint << 32 | objid::bigint AS number FROM pg_locks"
      " WHERE locktype = 'advisory' AND objsubid = {}"
      " AND database = (SELECT oid FROM pg_database WHERE datname = current_database())",
      static_cast<int>(mark));
}

}  // namespace cleave::job
