#pragma once

#include "core/base/sql.h"

namespace cleave::pq {

// Unlike SET or a connection option, this is no error on a server that lacks the setting.
inline Sql no_transaction_timeout() {
  return sql(R"(SELECT pg_catalog.set_config('transaction_timeout', '0', false)
                WHERE pg_catalog.current_setting('transaction_timeout', true) IS NOT NULL)");
}

}  // namespace cleave::pq
