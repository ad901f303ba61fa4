#include "extension/ddl/carry/columns.h"

#include "extension/catalog/lookup.h"
#include "extension/cluster/mirror/expression.h"
#include "extension/cluster/reference/changes.h"
#include "extension/cluster/request/command.h"
#include "extension/cluster/sameness/origin.h"
#include "extension/ddl/carry/backfill.h"
#include "extension/ddl/carry/computed.h"
#include "extension/ddl/carry/migration.h"
#include "extension/pg/names.h"
#include "extension/pg/scope.h"
#include "extension/pg/spi.h"
#include "extension/pg/version.h"

extern "C" {
#include "catalog/dependency.h"
#include "catalog/heap.h"
#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "rewrite/rewriteHandler.h"
#include "utils/lsyscache.h"
}

namespace cleave::extension {
namespace {

Node* default_in(const ColumnDef* column) {
  for (const Constraint* constraint : nodes_of<Constraint>(column->constraints)) {
    if (constraint->contype == CONSTR_DEFAULT) {
      return static_cast<Node*>(pg_call(copyObjectImpl, constraint->raw_expr));
    }
  }
  return nullptr;
}

// That of a serial column, or of the column's domain. Runs under pg_call.
Node* unwritten_default(Oid table, const FormData_pg_attribute& column) {
  const List* sequences = getOwnedSequences(table);
  for (int at = 0; at < list_length(sequences); ++at) {
    Oid owner = InvalidOid;
    std::int32_t number = 0;
    if (sequenceIsOwned(list_nth_oid(sequences, at), DEPENDENCY_AUTO, &owner, &number) &&
        number == column.attnum) {
      NextValueExpr* next = makeNode(NextValueExpr);
      next->seqid = list_nth_oid(sequences, at);
      next->typeId = column.atttypid;
      return reinterpret_cast<Node*>(next);
    }
  }
  return get_typdefault(column.atttypid);
}

// The text of such a value names an object, which a worker lacks or numbers differently.
bool has_field_with_object_id(Oid type) {
  const Oid base = pg_call(getBaseType, type);
  if (const Oid element = pg_call(get_element_type, base)) return has_field_with_object_id(element);
  const Oid row = pg_call(get_typ_typrelid, base);
  if (row == InvalidOid) return false;
  const OpenRelation fields(row, AccessShareLock);
  for (int at = 0; at < fields->rd_att->natts; ++at) {
    const Oid field = TupleDescAttr(fields->rd_att, at)->atttypid;
    if (field != InvalidOid && (holds_object_ids(field) || has_field_with_object_id(field)))
      return true;
  }
  return false;
}

Sql describe_column(Oid table, const std::string& column, const char* function) {
  return Sql::verbatim(catalog_session().value<std::string>(
      sql("SELECT cleave_internal.{}(a) FROM pg_attribute a WHERE attrelid = {} AND attname = {}",
          Identifier{function}, table, Text{column})));
}

}  // namespace

ColumnChanges::ColumnChanges(const AlterTableStmt* command, Oid table,
                             const std::vector<Oid>& relations, const char* source) {
  const auto actions = nodes_of<AlterTableCmd>(command->cmds);
  const auto has = [&](AlterTableType type, std::string_view column) {
    return std::ranges::any_of(actions, [&](const AlterTableCmd* action) {
      return action->subtype == type && action->name == column;
    });
  };
  const auto is_superseded = [&](const AlterTableCmd* action) {
    return std::any_of(
        std::ranges::find(actions, action) + 1, actions.end(), [&](const AlterTableCmd* later) {
          return later->subtype == action->subtype && strcmp(later->name, action->name) == 0;
        });
  };
  for (const AlterTableCmd* action : actions) {
    if (action->subtype == AT_AlterColumnType) {
      if (is_superseded(action)) continue;
      const Conversion& conversion =
          retyped_.try_emplace(action->name, table, relations, action, source).first->second;
      if (conversion.reads_whole_row &&
          std::ranges::count(actions, AT_DropColumn, &AlterTableCmd::subtype) != 0 &&
          !is_reference_table(table)) {
        throw Error(sqlstate::kNotSupported,
                    "cannot drop a column of \"{}\" while USING reads the whole row",
                    relation_name(table))
            .with_detail(
                "The rows on workers would still have the column, and those here would not.")
            .with_hint("Drop the column in a statement of its own.");
      }
      uses_.insert(uses_.end(), conversion.uses.begin(), conversion.uses.end());
      for (const std::string& column : conversion.columns) {
        if (has(AT_DropColumn, column)) read_and_dropped_.insert(column);
      }
    } else if (sets_expression(action)) {
      regenerated_.insert(action->name);
    } else if (action->subtype == AT_AddColumn) {
      const auto* column = castNode(ColumnDef, action->def);
      if (pg_call(get_attnum, table, column->colname) == 0 || has(AT_DropColumn, column->colname)) {
        added_.insert(
            {column->colname, {has(AT_ColumnDefault, column->colname), default_in(column)}});
      }
    }
  }
}

std::set<std::string> ColumnChanges::still_needed() const {
  std::set<std::string> facets;
  for (const std::string& column : read_and_dropped_) {
    for (const char* kind : {"column", "generated"}) facets.insert(facet_key(kind, column.c_str()));
  }
  return facets;
}

void ColumnChanges::apply(Oid table, const std::vector<Replica>& copies) const {
  const bool has_computed = std::ranges::any_of(
      retyped_, [](const auto& column) { return column.second.is_computed_here; });
  // The copies of a reference table have their rows in other places, so they get them all anew.
  const bool refills = has_computed && is_reference_table(table);
  for (const Replica& copy : copies) {
    const InternalWrites internal;
    if (refills) NodeSession(copy.node()).execute(sql("TRUNCATE ONLY {}", qualified_name(table)));
  }
  if (!retyped_.empty()) retype(table, copies);
  if (!added_.empty()) add(table, copies);
  if (!regenerated_.empty()) regenerate(table, copies);
  if (refills) refill_copies(table);
  for (const Replica& copy : copies) {
    if (has_computed && copy.is_table()) discard_computed_values(copy.node(), table);
  }
}

void ColumnChanges::regenerate(Oid table, const std::vector<Replica>& copies) const {
  if (!copies.front().is_table()) return;
  std::vector<Sql> actions;
  actions.reserve(regenerated_.size());
  for (const std::string& column : regenerated_) {
    actions.push_back(sql("ALTER {} SET EXPRESSION AS ({})", Identifier{column},
                          describe_column(table, column, "column_expression")));
  }
  for (const Replica& copy : copies) {
    copy.run_as_owner({sql("ALTER {} {}", copy.name().target, actions)});
  }
}

void ColumnChanges::retype(Oid table, const std::vector<Replica>& copies) const {
  const Sql kind = copies.front().is_table() ? sql("COLUMN") : sql("ATTRIBUTE");
  std::vector<Sql> actions;
  actions.reserve(read_and_dropped_.size() + retyped_.size());
  for (const std::string& column : read_and_dropped_) {
    actions.push_back(sql("DROP {} {} CASCADE", kind, Identifier{column}));
  }
  for (const auto& [column, conversion] : retyped_) {
    actions.push_back(sql("ALTER {} {} TYPE {} {}", kind, Identifier{column},
                          describe_column(table, column, "column_type"),
                          copies.front().is_table() ? conversion.clause : Sql{}));
  }
  for (const Replica& copy : copies) {
    copy.run_as_owner({sql("ALTER {} {}", copy.name().target, actions)});
  }
}

void ColumnChanges::add(Oid table, const std::vector<Replica>& copies) const {
  if (!copies.front().is_table()) return;
  const OpenRelation relation(table, NoLock);
  const Sql& target = copies.front().name().target;
  std::vector<Sql> statements;
  std::map<std::string, Expr*> per_row;
  std::vector<std::string> generated;
  for (int at = 0; at < relation->rd_att->natts; ++at) {
    const FormData_pg_attribute column = *TupleDescAttr(relation->rd_att, at);
    const std::string name = NameStr(column.attname);
    const auto found = added_.find(name);
    if (found == added_.end()) continue;
    if (column.attgenerated == ATTRIBUTE_GENERATED_STORED) generated.push_back(name);
    Node* value = pg_call([&]() -> Node* {
      if (column.attgenerated != '\0') return nullptr;
      if (!found->second.default_changes) return build_column_default(relation.get(), at + 1);
      if (found->second.raw_default == nullptr) return unwritten_default(table, column);
      return cookDefault(make_parsestate(nullptr), found->second.raw_default, column.atttypid,
                         column.atttypmod, name.c_str(), '\0');
    });
    auto* expression = reinterpret_cast<Expr*>(value);
    const bool varies =
        value != nullptr && (pg_call(contain_volatile_functions_after_planning, expression) ||
                             has_field_with_object_id(column.atttypid));
    if (varies) per_row[name] = expression;
    const Sql add =
        sql("ALTER {} ADD COLUMN {}", target, describe_column(table, name, "column_definition"));
    // Until the backfill, a domain that rejects NULL needs some value.
    if (value == nullptr || (varies && pg_call(get_typtype, column.atttypid) != TYPTYPE_DOMAIN)) {
      statements.push_back(add);
      continue;
    }
    statements.push_back(sql("{} DEFAULT {}; ALTER {} ALTER {} DROP DEFAULT", add,
                             exact_text(evaluate_once(expression), InvalidOid), target,
                             Identifier{name}));
  }
  for (const Replica& copy : copies) copy.run_as_owner(statements);
  if (!per_row.empty())
    is_reference_table(table) ? refill_copies(table) : backfill(table, per_row, generated);
}

}  // namespace cleave::extension
