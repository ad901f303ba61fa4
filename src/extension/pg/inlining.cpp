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

}  // namespace

void allow_inlining(bool allowed) {
  if (std::exchange(inlining_stopped, !allowed) == !allowed) return;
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

// A function whose calls someone wants to see is never inlined.
bool is_kept_from_inlining(Oid function) {
  if (!inlining_stopped || function < FirstNormalObjectId) return false;
  HeapTuple row = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));
  if (row == nullptr) return false;
  const bool is_sql = reinterpret_cast<Form_pg_proc>(GETSTRUCT(row))->prolang == SQLlanguageId;
  ReleaseSysCache(row);
  return is_sql;
}

}  // namespace cleave::extension
