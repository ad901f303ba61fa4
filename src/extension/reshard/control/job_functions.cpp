#include "extension/pg/function.h"
#include "extension/pg/result_set.h"
#include "extension/reshard/control/control.h"
#include "extension/reshard/record/job_row.h"

extern "C" {
#include "tcop/utility.h"
}

namespace cleave::extension {
namespace {

JobId controlled_job(const Call& call) {
  const JobId job{call.int8(0)};
  pg_call(PreventCommandDuringRecovery, "job control");
  require_job_rights(job);
  return job;
}

Datum control(const Call& call, job::State (*action)(JobId)) {
  return text_datum(job::name_of(action(controlled_job(call))));
}

}  // namespace

CLEAVE_FUNCTION(cleave_wait) { return control(call, wait_for_job); }
CLEAVE_FUNCTION(cleave_cancel) { return control(call, cancel_job); }
CLEAVE_FUNCTION(cleave_cutover) { return control(call, cut_over_job); }
CLEAVE_FUNCTION(cleave_pause) { return control(call, pause_job); }
CLEAVE_FUNCTION(cleave_resume) { return control(call, resume_job); }
CLEAVE_FUNCTION(cleave_verify) { return return_rows(call, verify_job(controlled_job(call))); }

}  // namespace cleave::extension
