#include "extension/ddl/carry/refresh.h"

#include "extension/catalog/lookup.h"
#include "extension/cluster/mirror/extension.h"
#include "extension/cluster/mirror/needs.h"
#include "extension/ddl/carry/migration.h"

extern "C" {
#include "catalog/pg_class.h"
#include "catalog/pg_extension.h"
#include "storage/lmgr.h"
#include "utils/inval.h"
}

namespace cleave::extension {
namespace {

// Tables come last, because their indexes may rely on the rest.
void revisit_copies(bool compares_all) {
  lock_stock_objects(AccessExclusiveLock);
  const auto copied = all_copies();
  std::map<Object, std::set<NodeId>> stale;
  for (const auto& [object, copies] : copied) {
    if (copies.empty()) continue;
    const std::vector<Object> needs = needs_of(object);
    for (const Copy copy : copies) {
      const auto is_old = [&](Object need) {
        return copied.contains(need) && std::ranges::count(copied.at(need), copy.node, &Copy::node);
      };
      if (!compares_all && std::ranges::all_of(needs, is_old)) continue;
      provide(copy.node, needs);
      stale[object].insert(copy.node);
    }
  }
  for (const bool tables : {false, true}) {
    for (const auto& [object, nodes] : stale) {
      // A job may have set parts of its table aside.
      if ((object.catalog == RelationRelationId) != tables || (tables && job_using(object.id)))
        continue;
      if (tables) pg_call(LockRelationOid, object.id, ShareUpdateExclusiveLock);
      take_turn_on(object);
      for (const NodeId node : nodes) {
        Replica(node, object).update();
        if (object.catalog != ExtensionRelationId) continue;
        align_members(node, object.id);
        align_rows(node, object.id);
      }
      if (tables) align_index_names(object.id);
    }
  }
}

}  // namespace

void provide_new_needs() { revisit_copies(/*compares_all=*/false); }

void refresh_copies() {
  revisit_copies(/*compares_all=*/true);
  // What plans leave to workers depends on what those have been given.
  pg_call(CacheInvalidateRelcacheAll);
}

}  // namespace cleave::extension
