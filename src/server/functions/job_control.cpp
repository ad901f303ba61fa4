#include "server/bridge/function.h"
#include "server/plan/job_row.h"
#include "server/worker/control.h"

extern "C" {
#include "tcop/utility.h"
}

namespace cleave::server {
namespace {

Datum control(const Call& call, job::State (*action)(JobId)) {
  const JobId job{call.int8(0)};
  pg_call(PreventCommandDuringRecovery, "job control");
  require_job_rights(job);
  return text_datum(job::name_of(action(job)));
}

}  // namespace

CLEAVE_FUNCTION(cleave_wait) { return control(call, wait_for_job); }
CLEAVE_FUNCTION(cleave_cancel) { return control(call, cancel_job); }
CLEAVE_FUNCTION(cleave_cutover) { return control(call, cut_over_job); }

}  // namespace cleave::server
