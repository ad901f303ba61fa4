#include "server/bridge/inlining.h"

#include <utility>

#include "server/bridge/guard.h"

extern "C" {
#include "access/htup_details.h"
#include "access/transam.h"
#include "catalog/pg_language.h"
#include "catalog/pg_proc.h"
#include "utils/syscache.h"
}

namespace cleave::server {
namespace {

bool inlining_stopped = false;
needs_fmgr_hook_type next_call_watcher = nullptr;

// A function whose calls someone wants to see is never inlined.
bool watches_calls(Oid function) {
  if (next_call_watcher != nullptr && next_call_watcher(function)) return true;
  if (function < FirstNormalObjectId) return false;
  HeapTuple row = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));
  if (row == nullptr) return false;
  const bool is_sql = reinterpret_cast<Form_pg_proc>(GETSTRUCT(row))->prolang == SQLlanguageId;
  ReleaseSysCache(row);
  return is_sql;
}

}  // namespace

void stop_inlining() {
  if (std::exchange(inlining_stopped, true)) return;
  next_call_watcher = std::exchange(needs_fmgr_hook, watches_calls);
}

bool has_stopped_inlining() { return inlining_stopped; }

}  // namespace cleave::server
