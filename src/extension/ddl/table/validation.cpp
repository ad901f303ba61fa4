#include "extension/ddl/table/validation.h"

#include "extension/catalog/lookup.h"
#include "extension/catalog/relations.h"
#include "extension/catalog/scan.h"
#include "extension/catalog/statement_source.h"
#include "extension/cluster/mirror/expression.h"
#include "extension/cluster/request/request.h"
#include "extension/pg/spi.h"
#include "extension/pg/statement.h"
#include "extension/pg/system_row.h"
#include "extension/pg/version.h"

extern "C" {
#include "access/tableam.h"
#include "catalog/pg_inherits.h"
#include "commands/typecmds.h"
#include "executor/executor.h"
#include "nodes/makefuncs.h"
#include "parser/parse_coerce.h"
#include "rewrite/rewriteHandler.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"
#include "utils/varlena.h"
}

namespace cleave::extension {
namespace {

// Those of the innermost ALTER TABLE or ALTER DOMAIN, while it runs.
std::set<Oid>* changed_constraints = nullptr;

// May raise a server error, as it does when a row fails.
void check_rows(Relation stub, const char* name, Node* condition) {
  condition = without_virtual_columns(condition, stub);
  EState* state = CreateExecutorState();
  MemoryContext outer = MemoryContextSwitchTo(state->es_query_cxt);
  PushActiveSnapshot(GetLatestSnapshot());
  ExprState* check = ExecPrepareExpr(reinterpret_cast<Expr*>(condition), state);
  ExprContext* context = GetPerTupleExprContext(state);
  context->ecxt_scantuple = table_slot_create(stub, nullptr);
  TableScanDesc rows = table_beginscan(stub, GetActiveSnapshot(), 0, nullptr);
  while (table_scan_getnextslot(rows, ForwardScanDirection, context->ecxt_scantuple)) {
    if (!ExecCheck(check, context)) {
      ereport(ERROR, errcode(ERRCODE_CHECK_VIOLATION),
              errmsg(R"(check constraint "%s" of relation "%s" is violated by some row)", name,
                     RelationGetRelationName(stub)),
              errtableconstraint(stub, name));
    }
    ResetExprContext(context);
    CHECK_FOR_INTERRUPTS();
  }
  table_endscan(rows);
  ExecDropSingleTupleTableSlot(context->ecxt_scantuple);
  PopActiveSnapshot();
  MemoryContextSwitchTo(outer);
  FreeExecutorState(state);
}

// The server has validated it while the stubs looked empty.
void validate_domain_again(const FormData_pg_constraint& check) {
  const SystemRow row = constraint_row(check.oid);
  row.as<FormData_pg_constraint>().convalidated = false;
  row.update();
  next_command();
  pg_call([&] {
    List* name = textToQualifiedNameList(cstring_to_text(format_type_be_qualified(check.contypid)));
    AlterDomainValidateConstraint(name, NameStr(check.conname));
  });
  next_command();
}

void validate(Oid constraint) {
  const FormData_pg_constraint* form = find_constraint(constraint);
  if (form == nullptr || form->contype != CONSTRAINT_CHECK || !form->convalidated ||
      (form->conrelid != InvalidOid && !node_of_stub(form->conrelid))) {
    return;
  }
  const Datum stored = constraint_row(constraint).get(Anum_pg_constraint_conbin).value();
  auto* condition =
      static_cast<Node*>(pg_call([&] { return stringToNode(TextDatumGetCString(stored)); }));
  if (!needs_coordinator(condition)) return;
  const ViewsAreLatest latest;
  if (form->conrelid == InvalidOid) return validate_domain_again(*form);
  pg_call(check_rows, OpenRelation(form->conrelid, NoLock).get(), NameStr(form->conname),
          condition);
}

bool has_check_for_coordinator(Oid type) {
  return catalog_session().value<bool>(sql(R"(
    WITH RECURSIVE inside(type) AS (
        SELECT {}::oid
      UNION
        SELECT part FROM inside JOIN pg_type t ON t.oid = type, LATERAL (
            VALUES (typbasetype), (typelem)
            UNION ALL SELECT rngsubtype FROM pg_range WHERE t.oid IN (rngtypid, rngmultitypid)
            UNION ALL SELECT atttypid FROM pg_attribute WHERE attrelid = typrelid AND attnum > 0) parts(part))
    SELECT EXISTS (SELECT FROM inside JOIN pg_constraint ON contypid = type AND type <> 0
                   WHERE conbin IS NOT NULL AND cleave_internal.needs_coordinator(conbin)))",
                                           type));
}

// True, unless it raises the domain's error. Domains within the value are checked as it is read.
Node* fits_its_domain(Oid stub, AttrNumber number) {
  Var* column = makeVar(1, number, InvalidOid, -1, InvalidOid, 0);
  get_atttypetypmodcoll(stub, number, &column->vartype, &column->vartypmod, &column->varcollid);
  int32 modifier = -1;
  const Oid base = getBaseTypeAndTypmod(column->vartype, &modifier);
  NullTest* absent = makeNode(NullTest);
  absent->arg = reinterpret_cast<Expr*>(
      coerce_to_domain(reinterpret_cast<Node*>(column), base, modifier, column->vartype,
                       COERCION_IMPLICIT, COERCE_IMPLICIT_CAST, -1, false));
  absent->nulltesttype = IS_NULL;
  NullTest* present = makeNode(NullTest);
  present->arg = reinterpret_cast<Expr*>(column);
  present->nulltesttype = IS_NOT_NULL;
  return reinterpret_cast<Node*>(make_orclause(lappend(lappend(NIL, absent), present)));
}

// The columns that the statement adds, or gives another type.
std::vector<std::string> columns_filled_by(const Node* tree) {
  std::vector<std::string> names;
  if (!IsA(tree, AlterTableStmt)) return names;
  for (const AlterTableCmd* action :
       nodes_of<AlterTableCmd>(castNode(AlterTableStmt, tree)->cmds)) {
    if (action->subtype == AT_AlterColumnType) names.emplace_back(action->name);
    if (action->subtype == AT_AddColumn)
      names.emplace_back(castNode(ColumnDef, action->def)->colname);
  }
  return names;
}

void validate_column(Oid table, const std::string& name) {
  for (const Oid stub : oids_of(pg_call(find_all_inheritors, table, NoLock, nullptr))) {
    if (!node_of_stub(stub)) continue;
    const AttrNumber number = pg_call(get_attnum, stub, name.c_str());
    if (number <= 0 || !has_check_for_coordinator(pg_call(get_atttype, stub, number))) return;
    const ViewsAreLatest latest;
    pg_call(check_rows, OpenRelation(stub, AccessShareLock).get(), name.c_str(),
            pg_call(fits_its_domain, stub, number));
  }
}

}  // namespace

void note_changed_constraint(Oid constraint) {
  if (changed_constraints != nullptr) changed_constraints->insert(constraint);
}

void validate_on_coordinator(Statement& statement) {
  Node* tree = statement.tree<Node>();
  if ((!IsA(tree, AlterTableStmt) && !IsA(tree, AlterDomainStmt)) ||
      (statement.is_subcommand() && changed_constraints != nullptr)) {
    return statement.run();
  }
  const std::vector<std::string> filled = columns_filled_by(tree);
  std::set<Oid> changed;
  {
    const Assigned noting(changed_constraints, &changed);
    statement.run();
  }
  for (const Oid constraint : changed) validate(constraint);
  if (filled.empty() || is_cleaves_own_work() || !extension_installed() ||
      this_node() != kCoordinator) {
    return;
  }
  const Oid table = find_relation(castNode(AlterTableStmt, tree)->relation);
  if (table == InvalidOid) return;
  for (const std::string& column : filled) validate_column(table, column);
}

}  // namespace cleave::extension
