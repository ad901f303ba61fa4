#include "server/catalog/statement_source.h"

#include "server/catalog/lookup.h"

extern "C" {
#include "replication/origin.h"
#include "utils/guc.h"
#include "utils/rls.h"
}

namespace cleave::server {

bool is_cleaves_own_work() { return replorigin_session_origin == DoNotReplicateId; }

bool is_from_coordinator() {
  return this_node() != kCoordinator && std::string_view{application_name}.starts_with("cleave") &&
         pg_call(superuser_arg, GetSessionUserId());
}

bool is_dump_script() { return !check_function_bodies && !row_security; }

// The script may also be the second half of a plain table's dump, run after the table was
// distributed. Horizons tell the two apart, because they are not dumped.
bool is_being_restored(Oid table) { return is_dump_script() && !horizon_of(table); }

}  // namespace cleave::server
