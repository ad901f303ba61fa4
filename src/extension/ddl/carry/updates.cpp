// From the objects that a statement touched to the statements for their copies.

#include "extension/catalog/lookup.h"
#include "extension/cluster/mirror/needs.h"
#include "extension/cluster/request/command.h"
#include "extension/ddl/carry/migration.h"
#include "extension/pg/names.h"
#include "extension/pg/version.h"

extern "C" {
#include "catalog/index.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_type.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"
#include "utils/rls.h"
}

namespace cleave::extension {

// For a role that cannot read both tables whole, the server validates by a scan instead of a query.
void Migration::require_validated_keys() const {
  for (const Object object : changed_) {
    if (object.catalog != ConstraintRelationId) continue;
    const FormData_pg_constraint* key = find_constraint(object.id);
    if (key == nullptr || key->contype != CONSTRAINT_FOREIGN || !key->convalidated) continue;
    for (const Oid table : {key->conrelid, key->confrelid}) {
      if (pg_call(pg_class_aclcheck, table, GetUserId(), ACL_SELECT) == ACLCHECK_OK &&
          (pg_call(owns_relation, table) ||
           pg_call(check_enable_rls, table, InvalidOid, true) != RLS_ENABLED)) {
        continue;
      }
      throw Error(sqlstate::kNotSupported, "cannot validate foreign key \"{}\" on workers",
                  NameStr(key->conname))
          .with_detail("The statement also changes columns, and you cannot read all of \"{}\".",
                       relation_name(table))
          .with_hint("Change the columns first, and add the foreign key in a second statement.");
    }
  }
}

std::set<Object> Migration::changed_originals() {
  std::set<Object> originals;
  for (Object object : std::exchange(changed_, {})) {
    if (object.catalog == ConstraintRelationId) {
      const FormData_pg_constraint* constraint = find_constraint(object.id);
      if (constraint == nullptr || constraint->contype == CONSTRAINT_FOREIGN) continue;
      object = holder_of(*constraint);
    }
    // A role belongs to the server, and src/extension/upkeep/membership carries its changes.
    if (object.catalog == AuthIdRelationId) continue;
    if (object.catalog != RelationRelationId) {
      if (can_be_copied(object.catalog)) originals.insert(object);
      continue;
    }
    if (!relation_exists(object.id)) continue;
    const Oid indexed = pg_call(IndexGetRelation, object.id, true);
    const Oid table = indexed != InvalidOid ? indexed : object.id;
    if (const std::optional<Shard> shard = find_shard(table)) {
      originals.insert({RelationRelationId, shard->table});
    } else if (may_be_on_workers(table)) {
      originals.insert({RelationRelationId, table});
    } else if (const FormData_pg_class form = describe(table);
               form.reltype != InvalidOid && form.relpersistence != RELPERSISTENCE_TEMP) {
      originals.insert({TypeRelationId, form.reltype});
    }
  }
  for (const Object object : dropped_) originals.erase(object);
  for (const Object object : originals) take_turn_on(object);
  if (originals.empty()) return originals;
  const auto copied = all_copies();
  std::erase_if(originals, [&](Object object) {
    return !copied.contains(object) || copied.at(object).empty();
  });
  return originals;
}

void Migration::update(Object original, Replica::Scope scope) const {
  const bool is_table = original.catalog == RelationRelationId;
  // A job admits only changes of access, and may have set the replica identity aside.
  if (is_table && job_using(original.id)) scope = Replica::Scope::grants;
  const std::vector<Copy> nodes = all_copies(original)[original];
  if (nodes.empty()) return;
  const std::vector<Object> needs = needs_of(original, columns_.uses());
  const auto dropped = dropped_facets_.find(original);
  std::vector<Replica> copies;
  for (const Copy copy : nodes) {
    provide(copy.node, needs);
    copies.emplace_back(copy.node, original)
        .prune(scope, dropped != dropped_facets_.end() ? dropped->second : std::set<std::string>{},
               altered_.contains(original.id) ? columns_.still_needed() : std::set<std::string>{});
  }
  const Oid relation = original.catalog == TypeRelationId ? pg_call(get_typ_typrelid, original.id)
                       : is_table                         ? original.id
                                                          : InvalidOid;
  if (altered_.contains(relation)) columns_.apply(relation, copies);
  for (const Replica& copy : copies) copy.complete(scope);
}

// Dependents come first, as they did here. What a worker's own objects depend on stays there.
void Migration::send_drops() {
  for (const Object object : std::exchange(dropped_, {})) {
    const auto found = known_.find(object);
    if (found == known_.end()) continue;
    const auto& [name, copies] = found->second;
    for (const Copy copy : copies) {
      if (!copy.created || object.catalog == AuthIdRelationId || !node_has(copy.node, name))
        continue;
      NodeSession worker(copy.node);
      if (object.catalog == RelationRelationId) {
        worker.execute(sql("DROP {} CASCADE", name.target));
        continue;
      }
      worker.execute(sql(
          "DO {}", Text{sql("BEGIN DROP {}; EXCEPTION WHEN dependent_objects_still_exist THEN END",
                            name.target)
                            .text()}));
    }
    forget_copies(object);
  }
}

}  // namespace cleave::extension
