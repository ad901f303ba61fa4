#include "extension/catalog/statement_source.h"

#include "extension/catalog/lookup.h"
#include "extension/catalog/versions.h"

extern "C" {
#include "replication/origin.h"
}

namespace cleave::extension {

bool is_cleaves_own_work() { return replorigin_session_origin == DoNotReplicateId; }

bool is_from_coordinator() {
  return this_node() != kCoordinator && has_coordinator() &&
         pg_call(superuser_arg, GetSessionUserId());
}

}  // namespace cleave::extension
