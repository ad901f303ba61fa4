#include "extension/pg/process/fault_points.h"

#include "extension/pg/function.h"

namespace cleave::extension {

CLEAVE_FUNCTION(cleave_stop_at) {
  std::optional<job::FaultPoint> point;
  if (!call.is_null(0)) {
    const auto* name = std::ranges::find(job::kFaultPointNames, call.bytes(0));
    if (name == job::kFaultPointNames.end()) {
      throw Error(sqlstate::kInvalidParameter, "there is no fault point \"{}\"", call.bytes(0));
    }
    point = static_cast<job::FaultPoint>(name - job::kFaultPointNames.begin());
  }
  arm_fault_point(point);
  return kVoid;
}

CLEAVE_FUNCTION(cleave_stopped_process) {
  const std::optional<ProcessId> process = process_at_fault_point();
  return process ? Int32GetDatum(process->value()) : call.return_null();
}

}  // namespace cleave::extension
