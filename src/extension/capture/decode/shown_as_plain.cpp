#include "extension/capture/decode/shown_as_plain.h"

#include <array>
#include <utility>

#include "extension/pg/invalidation.h"
#include "extension/pg/scope.h"

extern "C" {
#include "access/htup_details.h"
#include "catalog/pg_class.h"
#include "common/hashfn.h"
#include "utils/catcache.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
}

namespace cleave::extension {
namespace {

// More than one only for a TRUNCATE of several tables.
std::vector<ShownAsPlain*> in_scope;

FormData_pg_class& row_in(CatCTup* entry) {
  return *reinterpret_cast<Form_pg_class>(GETSTRUCT(&entry->tuple));
}

// A table's entries in the server's caches, remembered to save two lookups for each change.
struct Recent {
  // Pinned: the cache then never frees it, and marks it as dead when it is out of date.
  CatCTup* entry = nullptr;
  // Not held open, which would get in the way of the session's own DDL. The server frees it only
  // as it invalidates the relation, or resets all caches, which first marks `entry` as dead.
  Relation relation = nullptr;

  bool knows(Oid table) const {
    return relation != nullptr && !entry->dead && row_in(entry).oid == table;
  }
};

std::array<Recent, 64> recent_tables;

Recent& place_of(Oid table) { return recent_tables[murmurhash32(table) % recent_tables.size()]; }

void forget_relation(Datum /*argument*/, Oid relation) {
  if (relation == InvalidOid) {
    for (Recent& recent : recent_tables) recent.relation = nullptr;
  } else {
    place_of(relation).relation = nullptr;
  }
}

void look_up(Relation table, Recent& recent) {
  const Oid id = RelationGetRelid(table);
  HeapTuple row = pg_call(SearchSysCache1, RELOID, ObjectIdGetDatum(id));
  if (row == nullptr) throw Error(sqlstate::kUndefinedTable, "relation {} does not exist", id);
  // The pin outlasts the transaction, so no resource owner knows of it. A dead entry that has lost
  // its last pin is freed by the table's next invalidation.
  if (recent.entry != nullptr) --recent.entry->refcount;
  recent = {reinterpret_cast<CatCTup*>(reinterpret_cast<char*>(row) - offsetof(CatCTup, tuple)),
            table};
  ++recent.entry->refcount;
  ReleaseSysCache(row);
}

}  // namespace

ShownAsPlain::ShownAsPlain(Oid table) : table_(table) {
  static bool listening = false;
  if (!listening) {
    pg_call(CacheRegisterSyscacheCallback, RELOID, on_invalidation, Datum{0});
    listen_to_relation_changes(forget_relation);
    listening = true;
  }
  Recent& recent = place_of(table);
  std::optional<OpenRelation> opened;
  if (!recent.knows(table)) look_up(opened.emplace(OpenRelation::unlocked(table)).get(), recent);
  in_scope.push_back(this);
  entry_ = recent.entry;
  relation_ = recent.relation;
  // These references need no resource owner, because an error reaches the destructor too.
  ++entry_->refcount;
  ++relation_->rd_refcnt;
  true_kind_ = std::exchange(row_in(entry_).relkind, RELKIND_RELATION);
}

ShownAsPlain::~ShownAsPlain() {
  std::erase(in_scope, this);
  row_in(entry_).relkind = true_kind_;
  if (invalidated_) entry_->dead = true;
  --entry_->refcount;
  --relation_->rd_refcnt;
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

}  // namespace cleave::extension
