#include "server/mirror/migration.h"

#include "server/bridge/names.h"
#include "server/bridge/scope.h"
#include "server/bridge/spi.h"
#include "server/catalog/lookup.h"
#include "server/catalog/scan.h"
#include "server/mirror/needs.h"
#include "server/remote/command.h"

extern "C" {
#include "access/xact.h"
#include "catalog/index.h"
#include "catalog/namespace.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_namespace.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rls.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"
}

namespace cleave::server {
namespace {

Migration* innermost = nullptr;

const FormData_pg_constraint* find_constraint(Oid id) {
  HeapTuple row = pg_call([&] { return SearchSysCacheCopy1(CONSTROID, ObjectIdGetDatum(id)); });
  return row == nullptr ? nullptr : reinterpret_cast<Form_pg_constraint>(GETSTRUCT(row));
}

Object holder_of(const FormData_pg_constraint& constraint) {
  return constraint.contypid != InvalidOid ? Object{TypeRelationId, constraint.contypid}
                                           : Object{RelationRelationId, constraint.conrelid};
}

bool may_be_on_workers(Oid table) {
  return find_distributed_table(table) || is_reference_table(table) || job_using(table);
}

}  // namespace

std::string facet_key(std::string_view kind, const char* name) {
  return fmt::format("{} {}", kind, pg_call(quote_identifier, name));
}

Migration::Migration(const Node* statement) : statement_(statement), outer_(innermost) {
  if (IsA(statement, DropStmt) || IsA(statement, DropOwnedStmt) || IsA(statement, DropRoleStmt) ||
      IsA(statement, RenameStmt) || IsA(statement, AlterObjectSchemaStmt)) {
    learn_names();
  }
  note_grants();
  // Workers check their own rows against a domain's constraint.
  if (IsA(statement, AlterDomainStmt)) empty_stubs_.emplace();
  innermost = this;
}

Migration::~Migration() { innermost = outer_; }

Migration* Migration::current() { return innermost; }

void Migration::learn_names() {
  for (const auto& [object, copies] : all_copies()) known_[object] = {{}, copies};
  for (auto& [object, name] : names_of_copied_objects()) known_[object].name = std::move(name);
}

// The server reports no change of grants.
void Migration::note_grants() {
  std::set<Oid> catalogs;
  if (IsA(statement_, DropOwnedStmt)) catalogs = {RelationRelationId, ProcedureRelationId};
  if (IsA(statement_, GrantRoleStmt)) catalogs = {AuthIdRelationId};
  if (IsA(statement_, GrantStmt)) {
    const auto* grant = castNode(GrantStmt, statement_);
    if (grant->objtype == OBJECT_TABLE && grant->targtype == ACL_TARGET_OBJECT) {
      for (const RangeVar* name : nodes_of<RangeVar>(grant->objects)) {
        const Oid table =
            pg_call(RangeVarGetRelidExtended, name, NoLock, RVR_MISSING_OK, nullptr, nullptr);
        if (may_be_on_workers(table)) regranted_.insert({RelationRelationId, table});
      }
    } else if (grant->objtype == OBJECT_TABLE) {
      catalogs = {RelationRelationId};
    } else if (grant->objtype == OBJECT_SCHEMA) {
      catalogs = {NamespaceRelationId};
    } else if (grant->objtype == OBJECT_FUNCTION || grant->objtype == OBJECT_ROUTINE) {
      catalogs = {ProcedureRelationId};
    }
  }
  if (catalogs.empty()) return;
  for (const auto& [object, copies] : all_copies()) {
    if (catalogs.contains(object.catalog)) regranted_.insert(object);
  }
}

void Migration::drops(Object object, int column) {
  const auto loses = [&](Object holder, std::string_view kind, const char* name) {
    changes(holder);
    dropped_facets_[holder].insert(facet_key(kind, name));
  };
  if (object.catalog == ConstraintRelationId) {
    const FormData_pg_constraint* constraint = find_constraint(object.id);
    if (constraint != nullptr && constraint->contype != CONSTRAINT_FOREIGN) {
      loses(holder_of(*constraint), "constraint", NameStr(constraint->conname));
    }
  } else if (object.catalog != RelationRelationId) {
    dropped_.push_back(object);
  } else if (column != 0) {
    const char* name = pg_call(get_attname, object.id, column, false);
    loses(object, "column", name);
    dropped_facets_[{TypeRelationId, describe(object.id).reltype}].insert(
        facet_key("column", name));
  } else if (const Oid table = pg_call(IndexGetRelation, object.id, true); table != InvalidOid) {
    loses({RelationRelationId, table}, "index", relation_name(object.id).c_str());
  } else {
    dropped_.push_back(object);
  }
}

void Migration::alters(const AlterTableStmt* command, Oid table) {
  const std::vector<Oid> tree = oids_of(pg_call(find_all_inheritors, table, NoLock, nullptr));
  const bool copied = std::ranges::any_of(
      tree, [](Oid member) { return node_of_stub(member) || is_reference_table(member); });
  if (!copied && copies_of({TypeRelationId, describe(table).reltype}).empty()) return;
  for (const Oid member : tree) changes({RelationRelationId, member});
  altered_.insert(tree.begin(), tree.end());
  columns_ = ColumnChanges(command, table);
  // Workers check and rewrite their own rows. They know no partition bounds or foreign keys.
  const bool needs_rows =
      std::ranges::any_of(nodes_of<AlterTableCmd>(command->cmds), [](const AlterTableCmd* action) {
        return action->def != nullptr &&
               (IsA(action->def, PartitionCmd) ||
                (IsA(action->def, Constraint) &&
                 castNode(Constraint, action->def)->contype == CONSTR_FOREIGN));
      });
  if (!needs_rows || !columns_.empty()) empty_stubs_.emplace();
}

void Migration::before_query(const char* text) {
  if (!columns_.empty() && text != nullptr && std::string_view{text}.starts_with("SELECT fk.\"")) {
    send();
  }
}

// For a role that cannot read both tables whole, the server validates by a scan instead of a query.
void Migration::require_validated_keys() const {
  for (const Object object : changed_) {
    if (object.catalog != ConstraintRelationId) continue;
    const FormData_pg_constraint* key = find_constraint(object.id);
    if (key == nullptr || key->contype != CONSTRAINT_FOREIGN || !key->convalidated) continue;
    for (const Oid table : {key->conrelid, key->confrelid}) {
      if (pg_call(pg_class_aclcheck, table, GetUserId(), ACL_SELECT) == ACLCHECK_OK &&
          (pg_call(pg_class_ownercheck, table, GetUserId()) ||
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
        .prune(scope, dropped != dropped_facets_.end() ? dropped->second : std::set<std::string>{});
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
      if (!copy.created || !node_has(copy.node, name)) continue;
      NodeSession worker(copy.node);
      if (object.catalog == RelationRelationId) {
        worker.execute(sql("DROP {} CASCADE", name.target));
        continue;
      }
      if (object.catalog == AuthIdRelationId) {
        for (const auto& revoke : worker.values<std::string>(
                 sql("SELECT DISTINCT format('REVOKE ALL ON SCHEMA %I FROM %s', nspname,"
                     " grantee::regrole) FROM pg_namespace, aclexplode(nspacl) WHERE grantee = {}",
                     name.locator))) {
          worker.execute(Sql::verbatim(revoke));
        }
      }
      worker.execute(sql(
          "DO {}", Text{sql("BEGIN DROP {}; EXCEPTION WHEN dependent_objects_still_exist THEN END",
                            name.target)
                            .text()}));
    }
    forget_copies(object);
  }
}

void Migration::send() {
  pg_call(CommandCounterIncrement);
  if (!extension_installed()) return;
  // A statement that commits along the way ends without a snapshot.
  pg_call([] { PushActiveSnapshot(GetTransactionSnapshot()); });
  empty_stubs_.reset();
  if (!columns_.empty()) require_validated_keys();
  // From here on, queries are this function's own.
  Migration* const self = std::exchange(innermost, nullptr);
  const std::set<Object> originals = changed_originals();
  send_renames(originals);
  // A table's new check may rely on a changed function or type.
  for (const bool tables : {false, true}) {
    for (const Object original : originals) {
      if ((original.catalog == RelationRelationId) != tables) continue;
      update(original, Replica::Scope::everything);
      if (tables) align_index_names(original.id);
    }
  }
  for (const Object object : std::exchange(regranted_, {})) {
    if (std::ranges::count(dropped_, object) != 0) continue;
    take_turn_on(object);
    update(object, object.catalog == AuthIdRelationId ? Replica::Scope::everything
                                                      : Replica::Scope::grants);
  }
  send_drops();
  columns_ = {};
  dropped_facets_.clear();
  innermost = self;
  pg_call(PopActiveSnapshot);
}

}  // namespace cleave::server
