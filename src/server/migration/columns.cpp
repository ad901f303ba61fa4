#include "server/migration/columns.h"

#include "server/bridge/names.h"
#include "server/bridge/scope.h"
#include "server/bridge/spi.h"
#include "server/bridge/version.h"
#include "server/catalog/lookup.h"
#include "server/migration/backfill.h"
#include "server/migration/migration.h"
#include "server/reference/changes.h"

extern "C" {
#include "catalog/dependency.h"
#include "catalog/heap.h"
#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "rewrite/rewriteHandler.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
}

namespace cleave::server {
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
bool prints_as_name(Oid type) {
  const Oid base = getBaseType(type);
  if (const Oid element = get_element_type(base)) return prints_as_name(element);
  Oid output = InvalidOid;
  bool is_long = false;
  getTypeOutputInfo(base, &output, &is_long);
  return base < FirstNormalObjectId && std::string_view{get_func_name(output)}.starts_with("reg");
}

Sql describe_column(Oid table, const std::string& column, const char* function) {
  const ActAs same_role(GetUserId());
  set_locally("DateStyle", "ISO");
  set_locally("IntervalStyle", "postgres");
  set_locally("extra_float_digits", "3");
  return Sql::verbatim(catalog_session().value<std::string>(
      sql("SELECT cleave_internal.{}(a) FROM pg_attribute a WHERE attrelid = {} AND attname = {}",
          Identifier{function}, table, Text{column})));
}

[[noreturn]] void refuse_volatile_default(Oid table, std::string_view reason) {
  throw Error(sqlstate::kNotSupported, "cannot add a column with a volatile default to \"{}\"",
              relation_name(table))
      .with_detail("{}", reason)
      .with_hint("Add the column without a default, set the default, and fill it with UPDATE.");
}

}  // namespace

ColumnChanges::ColumnChanges(const AlterTableStmt* command, Oid table, const char* source) {
  const auto actions = nodes_of<AlterTableCmd>(command->cmds);
  const auto has = [&](AlterTableType type, std::string_view column) {
    return std::ranges::any_of(actions, [&](const AlterTableCmd* action) {
      return action->subtype == type && action->name == column;
    });
  };
  for (const AlterTableCmd* action : actions) {
    if (action->subtype == AT_AlterColumnType) {
      const Conversion conversion(table, action, source);
      retyped_.insert_or_assign(action->name, conversion);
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
  if (!retyped_.empty()) retype(table, copies);
  if (!added_.empty()) add(table, copies);
  if (!regenerated_.empty()) regenerate(table, copies);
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
  std::set<std::string> names;
  for (const auto& [column, conversion] : retyped_) {
    actions.push_back(sql("ALTER {} {} TYPE {} {}", kind, Identifier{column},
                          describe_column(table, column, "column_type"),
                          copies.front().is_table() ? conversion.clause : Sql{}));
    names.insert(conversion.settings.begin(), conversion.settings.end());
  }
  std::vector<Sql> settings;
  settings.reserve(names.size());
  for (const std::string& name : names) {
    settings.push_back(sql("set_config({}, {}, true)", Text{name},
                           Text{pg_call(GetConfigOption, name.c_str(), false, false)}));
  }
  for (const Replica& copy : copies) {
    copy.run_as_owner({sql("SELECT {}; ALTER {} {}", settings, copy.name().target, actions)});
  }
}

void ColumnChanges::add(Oid table, const std::vector<Replica>& copies) const {
  if (!copies.front().is_table()) return;
  const OpenRelation relation(table, NoLock);
  const Sql& target = copies.front().name().target;
  std::vector<Sql> statements;
  std::map<std::string, Expr*> per_row;
  bool generates = false;
  for (int at = 0; at < relation->rd_att->natts; ++at) {
    const FormData_pg_attribute column = *TupleDescAttr(relation->rd_att, at);
    const std::string name = NameStr(column.attname);
    const auto found = added_.find(name);
    if (found == added_.end()) continue;
    generates |= column.attgenerated != '\0';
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
                             pg_call(prints_as_name, column.atttypid));
    if (varies) per_row[name] = expression;
    const Sql add =
        sql("ALTER {} ADD COLUMN {}", target, describe_column(table, name, "column_definition"));
    // Until the backfill, a domain that rejects NULL needs some value.
    if (value == nullptr || (varies && pg_call(get_typtype, column.atttypid) != TYPTYPE_DOMAIN)) {
      statements.push_back(add);
      continue;
    }
    const std::optional<std::string> text = evaluate_once(expression);
    statements.push_back(sql("{} DEFAULT {}; ALTER {} ALTER {} DROP DEFAULT", add,
                             text ? to_sql(Text{*text}) : sql("NULL"), target, Identifier{name}));
  }
  if (!per_row.empty() && generates && !is_reference_table(table)) {
    refuse_volatile_default(table, "The statement's generated column would be computed too early.");
  }
  for (const Replica& copy : copies) copy.run_as_owner(statements);
  if (!per_row.empty()) is_reference_table(table) ? refill_copies(table) : backfill(table, per_row);
}

}  // namespace cleave::server
