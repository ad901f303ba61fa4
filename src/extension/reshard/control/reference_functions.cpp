#include "extension/reshard/control/reference_functions.h"

#include "extension/catalog/statement_source.h"
#include "extension/cluster/node/nodes.h"
#include "extension/reshard/control/reshape_functions.h"
#include "extension/reshard/plan/reference_table.h"

namespace cleave::extension {

Datum run_reference_change(const Call& call, const Request& request) {
  require_coordinator("a reshape");
  // The job has ended when the call returns, so there is nothing to wait for.
  call.boolean(call.info()->nargs - 2);
  if (const std::string cutover = call.text(call.info()->nargs - 1); cutover != "auto") {
    throw Error(sqlstate::kInvalidParameter, "a reference table cannot have cutover \"{}\"",
                cutover)
        .with_detail("Its copies are made and dropped within the calling transaction.")
        .with_hint("Leave out cutover.");
  }
  const JobId job = request.kind == JobKind::distribute ? make_reference_table(request)
                                                        : unmake_reference_table(request);
  return Int64GetDatum(job.value());
}

CLEAVE_FUNCTION(cleave_create_reference_table) {
  return run_reference_change(call, request_for(JobKind::distribute, call.oid(0)));
}

CLEAVE_FUNCTION(cleave_restore_reference_tables) {
  if (!is_cleaves_own_work()) adopt_reference_tables();
  return kVoid;
}

}  // namespace cleave::extension
