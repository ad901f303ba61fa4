#include "server/migration/columns.h"

#include "server/bridge/names.h"
#include "server/bridge/scope.h"
#include "server/bridge/spi.h"
#include "server/bridge/version.h"
#include "server/catalog/lookup.h"
#include "server/migration/backfill.h"
#include "server/reference/changes.h"

extern "C" {
#include "catalog/heap.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_operator.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parse_collate.h"
#include "parser/parse_expr.h"
#include "parser/parse_relation.h"
#include "rewrite/rewriteHandler.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/ruleutils.h"
}

namespace cleave::server {
namespace {

// The settings on which conversions between built-in types depend.
constexpr const char* kConversionSettings =
    "TimeZone,DateStyle,IntervalStyle,extra_float_digits,bytea_output,lc_monetary,lc_numeric,"
    "lc_time,default_text_search_config";

// Of the stable functions, the built-in ones that convert a value depend only on those settings.
bool differs_on_workers(Oid function, void* /*unused*/) {
  const char volatility = func_volatile(function);
  if (volatility != PROVOLATILE_STABLE) return volatility == PROVOLATILE_VOLATILE;
  const std::string_view name = get_func_name(function);
  return function >= FirstNormalObjectId || get_func_nargs(function) == 0 ||
         name.starts_with("pg_") || name.starts_with("has_") || name.starts_with("current_") ||
         name.starts_with("reg") || name.starts_with("to_reg") || name == "age";
}

bool collect(Node* node, void* nodes) {
  if (node == nullptr) return false;
  if (!IsA(node, List) && !IsA(node, CaseWhen)) {
    *static_cast<List**>(nodes) = lappend(*static_cast<List**>(nodes), node);
  }
  return expression_tree_walker(node, as_callback(collect), nodes);
}

Sql using_clause(Oid table, const char* column, const Node* raw, std::vector<Object>& uses) {
  const OpenRelation relation(table, NoLock);
  List* nodes = NIL;
  Node* expression = pg_call([&] {
    ParseState* state = make_parsestate(nullptr);
    addNSItemToQuery(
        state,
        addRangeTableEntryForRelation(state, relation.get(), AccessShareLock, nullptr, false, true),
        false, true, true);
    Node* analyzed = transformExpr(state, static_cast<Node*>(copyObjectImpl(raw)),
                                   EXPR_KIND_ALTER_COL_TRANSFORM);
    assign_expr_collations(state, analyzed);
    collect(analyzed, &nodes);
    return analyzed;
  });
  for (Node* node : nodes_of<Node>(nodes)) {
    if (IsA(node, SQLValueFunction) ||
        pg_call(check_functions_in_node, node, differs_on_workers, nullptr)) {
      throw Error(sqlstate::kNotSupported, R"(cannot convert column "{}" of "{}" in this way)",
                  column, relation_name(table))
          .with_detail("Workers evaluate USING, and this one could give other values there.")
          .with_hint("Use immutable functions, or add a new column and fill it with UPDATE.");
    }
    uses.push_back({TypeRelationId, pg_call(exprType, node)});
    uses.push_back({CollationRelationId, pg_call(exprCollation, node)});
    if (IsA(node, FuncExpr))
      uses.push_back({ProcedureRelationId, castNode(FuncExpr, node)->funcid});
    if (IsA(node, OpExpr)) uses.push_back({OperatorRelationId, castNode(OpExpr, node)->opno});
  }
  std::erase_if(uses, [](Object object) { return object.id < FirstNormalObjectId; });
  const ActAs qualified_names(GetUserId());
  return sql("USING {}", Sql::verbatim(pg_call([&] {
               return deparse_expression(expression, deparse_context_for("t", table), false, false);
             })));
}

Node* default_in(const ColumnDef* column) {
  for (const Constraint* constraint : nodes_of<Constraint>(column->constraints)) {
    if (constraint->contype == CONSTR_DEFAULT) {
      return static_cast<Node*>(pg_call(copyObjectImpl, constraint->raw_expr));
    }
  }
  return nullptr;
}

Sql describe_column(Oid table, const std::string& column, const char* function) {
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

ColumnChanges::ColumnChanges(const AlterTableStmt* command, Oid table) {
  const auto actions = nodes_of<AlterTableCmd>(command->cmds);
  const auto has = [&](AlterTableType type, std::string_view column) {
    return std::ranges::any_of(actions, [&](const AlterTableCmd* action) {
      return action->subtype == type && action->name == column;
    });
  };
  for (const AlterTableCmd* action : actions) {
    if (action->subtype == AT_AlterColumnType) {
      const Node* raw = castNode(ColumnDef, action->def)->raw_default;
      retyped_[action->name] =
          raw == nullptr ? Sql{} : using_clause(table, action->name, raw, uses_);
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
  for (const auto& [column, clause] : retyped_) {
    actions.push_back(sql("ALTER {} {} TYPE {} {}", kind, Identifier{column},
                          describe_column(table, column, "column_type"),
                          copies.front().is_table() ? clause : Sql{}));
  }
  const Sql settings = Sql::verbatim(catalog_session().value<std::string>(
      sql("SELECT string_agg(format('set_config(%L, %L, true)', name, current_setting(name)), ',')"
          " FROM string_to_table({}, ',') name",
          Text{kConversionSettings})));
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
      if (found->second.raw_default == nullptr) return get_typdefault(column.atttypid);
      return cookDefault(make_parsestate(nullptr), found->second.raw_default, column.atttypid,
                         column.atttypmod, name.c_str(), '\0');
    });
    auto* expression = reinterpret_cast<Expr*>(value);
    const bool varies =
        value != nullptr && pg_call(contain_volatile_functions_after_planning, expression);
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
