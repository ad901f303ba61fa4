#include "extension/pg/inlining.h"

#include <utility>

#include "extension/pg/guard.h"

extern "C" {
#include "access/htup_details.h"
#include "access/transam.h"
#include "access/xact.h"
#include "catalog/pg_language.h"
#include "catalog/pg_proc.h"
#include "utils/inval.h"
#include "utils/syscache.h"
}

namespace cleave::extension {
namespace {

bool inlining_stopped = false;
needs_fmgr_hook_type next_call_watcher = nullptr;

// A function whose calls someone wants to see is never inlined.
bool watches_calls(Oid function) {
  if (next_call_watcher != nullptr && next_call_watcher(function)) return true;
  if (!inlining_stopped || function < FirstNormalObjectId) return false;
  HeapTuple row = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));
  if (row == nullptr) return false;
  const bool is_sql = reinterpret_cast<Form_pg_proc>(GETSTRUCT(row))->prolang == SQLlanguageId;
  ReleaseSysCache(row);
  return is_sql;
}

}  // namespace

void allow_inlining(bool allowed) {
  if (std::exchange(inlining_stopped, !allowed) == !allowed) return;
  // Only now, so that other sessions' calls cost nothing more.
  static bool watching = false;
  if (!std::exchange(watching, true)) {
    next_call_watcher = std::exchange(needs_fmgr_hook, watches_calls);
  }
  if (IsTransactionState()) pg_call(InvalidateSystemCaches);
}

void without_inlining(const std::function<void()>& work) {
  const bool was_stopped = inlining_stopped;
  try {
    allow_inlining(false);
    work();
  } catch (...) {
    inlining_stopped = was_stopped;
    throw;
  }
  allow_inlining(!was_stopped);
}

bool has_stopped_inlining() { return inlining_stopped; }

}  // namespace cleave::extension
