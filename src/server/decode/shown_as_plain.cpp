#include "server/decode/shown_as_plain.h"

#include <exception>
#include <utility>

extern "C" {
#include "access/htup_details.h"
#include "catalog/pg_class.h"
#include "utils/catcache.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
}

namespace cleave::server {
namespace {

// More than one only for a TRUNCATE of several tables.
std::vector<ShownAsPlain*> in_scope;

char& kind_in(CatCTup* entry) {
  return reinterpret_cast<Form_pg_class>(GETSTRUCT(&entry->tuple))->relkind;
}

}  // namespace

ShownAsPlain::ShownAsPlain(Oid table) : table_(table) {
  static bool listening = false;
  if (!listening) {
    pg_call(CacheRegisterSyscacheCallback, RELOID, on_invalidation, Datum{0});
    listening = true;
  }
  HeapTuple row = pg_call(SearchSysCache1, RELOID, ObjectIdGetDatum(table));
  if (row == nullptr) throw Error(sqlstate::kUndefinedTable, "relation {} does not exist", table);
  entry_ = reinterpret_cast<CatCTup*>(reinterpret_cast<char*>(row) - offsetof(CatCTup, tuple));
  in_scope.push_back(this);
  true_kind_ = std::exchange(kind_in(entry_), RELKIND_RELATION);
}

ShownAsPlain::~ShownAsPlain() {
  std::erase(in_scope, this);
  kind_in(entry_) = true_kind_;
  if (invalidated_) entry_->dead = true;
  // While an error travels, the abort that follows drops the reference.
  if (std::uncaught_exceptions() == 0) ReleaseSysCache(&entry_->tuple);
}

void ShownAsPlain::confirm() const {
  if (invalidated_ && pg_call(get_rel_relkind, table_) != RELKIND_RELATION) {
    throw Error(sqlstate::kSerializationFailure,
                "the catalog cache was reset while a change of relation {} was decoded", table_)
        .with_hint("Read from the slot again. No change is lost.");
  }
}

// Any lock that the base plugin takes lets in other sessions' invalidations, which mark a pinned
// entry as dead. The historic snapshot does not move during a callback, so reading the row again
// would give the same one: the entry may safely live until the scope ends.
void ShownAsPlain::on_invalidation(Datum /*argument*/, int /*cache*/, std::uint32_t /*hash*/) {
  for (ShownAsPlain* shown : in_scope) {
    if (std::exchange(shown->entry_->dead, false)) shown->invalidated_ = true;
  }
}

}  // namespace cleave::server
