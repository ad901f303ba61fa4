#include "extension/ddl/carry/migration.h"

#include "extension/capture/publication/copies.h"
#include "extension/catalog/lookup.h"
#include "extension/catalog/relations.h"
#include "extension/catalog/scan.h"
#include "extension/pg/names.h"
#include "extension/pg/scope.h"
#include "extension/pg/spi.h"

extern "C" {
#include "access/xact.h"
#include "catalog/index.h"
#include "catalog/namespace.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_namespace.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_publication.h"
#include "catalog/pg_publication_namespace.h"
#include "catalog/pg_publication_rel.h"
#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"
}

namespace cleave::extension {
namespace {

Migration* innermost = nullptr;

bool is_part_of_publication(Object object) {
  return object.catalog == PublicationRelationId || object.catalog == PublicationRelRelationId ||
         object.catalog == PublicationNamespaceRelationId;
}

bool may_affect_publications(Object object) {
  if (object.catalog != RelationRelationId) {
    return is_part_of_publication(object) || object.catalog == NamespaceRelationId ||
           object.catalog == InheritsRelationId;
  }
  return relation_exists(object.id) && describe(object.id).relpersistence != RELPERSISTENCE_TEMP;
}

// Such a statement needs the workers with the table's shards anyway, and leaves the others with
// an outdated stand-in at the worst.
bool only_names_tables(const Node* statement) {
  if (IsA(statement, DropStmt))
    return castNode(DropStmt, statement)->removeType != OBJECT_PUBLICATION;
  if (IsA(statement, RenameStmt))
    return castNode(RenameStmt, statement)->renameType != OBJECT_PUBLICATION;
  return !IsA(statement, CreatePublicationStmt) && !IsA(statement, AlterPublicationStmt) &&
         !IsA(statement, AlterObjectSchemaStmt) && !IsA(statement, DropOwnedStmt) &&
         !(IsA(statement, AlterTableStmt) &&
           std::ranges::any_of(nodes_of<AlterTableCmd>(castNode(AlterTableStmt, statement)->cmds),
                               [](const AlterTableCmd* action) {
                                 return action->def != nullptr && IsA(action->def, PartitionCmd);
                               }));
}

// Such a worker may send the partition's rows in the columns of an ancestor's stand-in.
std::set<NodeId> nodes_with_partitions(const std::set<Object>& originals) {
  std::set<NodeId> nodes;
  for (const Object original : originals) {
    if (original.catalog != RelationRelationId || !describe(original.id).relispartition) continue;
    for (const Copy copy : copies_of(original)) nodes.insert(copy.node);
  }
  return nodes;
}

// Workers check and rewrite their own rows. They know no partition bounds or foreign keys.
bool is_checked_here(const AlterTableCmd* action, Oid table) {
  if (action->subtype == AT_AlterConstraint) return true;
  if (action->subtype == AT_ValidateConstraint) {
    return catalog_session().value<bool>(sql(
        "SELECT count(*) > 0 FROM pg_constraint WHERE (conrelid, conname, contype) = ({}, {}, 'f')",
        table, Text{action->name}));
  }
  return action->def != nullptr && (IsA(action->def, PartitionCmd) ||
                                    (IsA(action->def, Constraint) &&
                                     castNode(Constraint, action->def)->contype == CONSTR_FOREIGN));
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
  drops_publishable_ |= may_affect_publications(object);
  const auto loses = [&](Object holder, std::string_view kind, const char* name) {
    changes(holder);
    dropped_facets_[holder].insert(facet_key(kind, name));
  };
  if (object.catalog == ConstraintRelationId) {
    const FormData_pg_constraint* constraint = find_constraint(object.id);
    if (constraint != nullptr && constraint->contype != CONSTRAINT_FOREIGN) {
      loses(holder_of(*constraint), "constraint", NameStr(constraint->conname));
    }
  } else if (object.catalog == RelationRelationId && column != 0) {
    const char* name = pg_call(get_attname, object.id, column, false);
    loses(object, "column", name);
    dropped_facets_[{TypeRelationId, describe(object.id).reltype}].insert(
        facet_key("column", name));
  } else if (const Oid table = pg_call(IndexGetRelation, object.id, true);
             object.catalog == RelationRelationId && table != InvalidOid) {
    loses({RelationRelationId, table}, "index", relation_name(object.id).c_str());
  } else {
    dropped_.push_back(object);
  }
}

void Migration::alters(const AlterTableStmt* command, Oid table, const char* text) {
  const std::vector<Oid> tree = relations_altered_with(table);
  const bool copied = std::ranges::any_of(tree, [](Oid member) {
    return node_of_stub(member) || is_reference_table(member) || job_using(member);
  });
  if (!copied && copies_of({TypeRelationId, describe(table).reltype}).empty()) return;
  for (const Oid member : tree) changes({RelationRelationId, member});
  altered_.insert(tree.begin(), tree.end());
  columns_ = ColumnChanges(command, table, tree, text);
  const bool needs_rows = std::ranges::any_of(
      nodes_of<AlterTableCmd>(command->cmds),
      [&](const AlterTableCmd* action) { return is_checked_here(action, table); });
  if (!needs_rows || !columns_.empty()) empty_stubs_.emplace();
}

void Migration::before_query(const char* text) {
  if (!columns_.empty() && text != nullptr && std::string_view{text}.starts_with("SELECT fk.\"")) {
    send();
  }
}

void Migration::send() {
  pg_call(CommandCounterIncrement);
  // Workers get none of a role's attributes, so a new password need not wait for them.
  if (IsA(statement_, AlterRoleStmt) || !extension_installed()) return;
  // A statement that commits along the way ends without a snapshot.
  pg_call([] { PushActiveSnapshot(GetTransactionSnapshot()); });
  empty_stubs_.reset();
  if (!columns_.empty()) require_validated_keys();
  // From here on, queries are this function's own.
  Migration* const self = std::exchange(innermost, nullptr);
  const bool publishable = std::exchange(drops_publishable_, false) ||
                           std::ranges::any_of(changed_, may_affect_publications);
  const std::set<Object> originals = changed_originals();
  send_renames(originals);
  if (IsA(statement_, RenameStmt) || IsA(statement_, AlterObjectSchemaStmt)) record_new_names();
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
    update(object, Replica::Scope::grants);
  }
  if (publishable) send_publications(nodes_with_partitions(originals));
  // Before the drops, because a schema cannot go while it has stand-ins.
  if (publishable) only_names_tables(statement_) ? offer_publications() : send_publications();
  send_drops();
  columns_ = {};
  dropped_facets_.clear();
  innermost = self;
  pg_call(PopActiveSnapshot);
}

}  // namespace cleave::extension
