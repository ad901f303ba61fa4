#include "extension/cluster/mirror/needs.h"

#include <deque>

#include "extension/catalog/lookup.h"
#include "extension/cluster/mirror/boundaries.h"
#include "extension/cluster/mirror/extension.h"
#include "extension/cluster/mirror/replica.h"
#include "extension/cluster/mirror/stand_ins.h"
#include "extension/cluster/sameness/named_settings.h"
#include "extension/pg/names.h"
#include "extension/pg/spi.h"

extern "C" {
#include "catalog/pg_extension.h"
#include "catalog/pg_ts_config.h"
#include "catalog/pg_type.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"
}

namespace cleave::extension {
namespace {

// The table or composite type whose rows are of this type, if it is one.
Oid row_type_owner(Object object) {
  return object.catalog == TypeRelationId ? pg_call(get_typ_typrelid, object.id) : InvalidOid;
}

class Walk {
 public:
  explicit Walk(Object root) : root_(root), seen_{root} {}

  std::vector<Object> run(const std::vector<Object>& also) {
    for (const Object object : also) {
      const Row maker = catalog_session().row(
          sql("SELECT class::oid, object FROM cleave_internal.maker_of({}::oid, {}::oid)",
              object.catalog, object.id));
      later_.push_back({maker.get<Oid>(0), maker.get<Oid>(1)});
    }
    follow(root_);
    for (; !later_.empty(); later_.pop_front()) visit(later_.front());
    return std::move(order_);
  }

 private:
  void follow(Object object) {
    for (const Row& row :
         catalog_session().query(sql("SELECT * FROM cleave_internal.needs_of({}::oid, {}::oid)",
                                     object.catalog, object.id))) {
      const Object needed{row.get<Oid>(0), row.get<Oid>(1)};
      if (row.get<bool>(2)) {
        visit(needed);
      } else {
        later_.push_back(needed);
      }
    }
  }

  void visit(Object object) {
    if (!seen_.insert(object).second) return;
    check(object);
    follow(object);
    order_.push_back(object);
  }

  void check(Object object) const {
    if (object.catalog == RelationRelationId) {
      refuse(object, "whose contents stay on the coordinator",
             "Change the check, index or function that names it.");
    }
    const Oid table = row_type_owner(object);
    if (table != InvalidOid && (Object{RelationRelationId, table} == root_ ||
                                find_distributed_table(table) || is_reference_table(table))) {
      refuse(object, "the row type of a table that workers may hold",
             "Use a type made by CREATE TYPE in its place.");
    }
    if (catalog_session().value<bool>(sql("SELECT cleave_internal.blueprint({}::oid, {}) IS NULL",
                                          object.catalog, sql("{}::oid", object.id)))) {
      refuse(object, "which cleave cannot create on a worker",
             "Make it part of an extension that every node has installed.");
    }
  }

  [[noreturn]] void refuse(Object object, std::string_view reason, std::string_view hint) const {
    throw Error(sqlstate::kNotSupported, "cannot keep {} on workers", name_of(root_).title)
        .with_detail("It depends on {}, {}.", name_of(object).title, reason)
        .with_hint("{}", hint);
  }

  Object root_;
  std::set<Object> seen_;
  std::deque<Object> later_;
  std::vector<Object> order_;
};

bool was_given(NodeId node, Object object) {
  const std::vector<Copy> copies = copies_of(object);
  return std::ranges::find(copies, node, &Copy::node) != copies.end();
}

}  // namespace

void lock_stock_objects(LOCKMODE mode) {
  // The server's own locks on objects have zero in the third place.
  pg_call(LockDatabaseObject, TSConfigRelationId, InvalidOid, 0xC1EA, mode);
}

std::vector<Object> needs_of(Object object, const std::vector<Object>& also) {
  lock_stock_objects(AccessShareLock);
  return Walk(object).run(also);
}

void provide(NodeId node, const std::vector<Object>& objects) {
  std::vector<Replica> added;
  for (const Object object : objects) {
    if (was_given(node, object)) continue;
    // One at a time, because two that took their objects in different orders would deadlock.
    take_turn_on({RelationRelationId, InvalidOid});
    take_turn_on(object);
    if (was_given(node, object)) continue;
    if (const Oid table = row_type_owner(object)) drop_stand_in(node, table);
    const Replica& replica = added.emplace_back(node, object);
    const bool missing = !replica.exists();
    missing ? replica.create() : require_adoptable(node, object);
    record_copy(object, {node, missing});
    remote::forget_named_settings();
    if (object.catalog != ExtensionRelationId) continue;
    // At once, because even the definition of a type can read the extension's tables.
    replica.update();
    added.pop_back();
    align_members(node, object.id);
    align_rows(node, object.id);
  }
  // Afterwards, because a domain's check may call a function that takes the domain.
  for (const Replica& replica : added) replica.update();
}

}  // namespace cleave::extension
