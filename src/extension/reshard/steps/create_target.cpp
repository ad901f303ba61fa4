#include "extension/reshard/steps/create_target.h"

#include "extension/pg/names.h"
#include "extension/pg/system_row.h"
#include "extension/pg/version.h"
#include "extension/reshard/plan/table_facts.h"
#include "extension/reshard/record/shard_names.h"
#include "extension/reshard/steps/statistics.h"

extern "C" {
#include "access/reloptions.h"
#include "catalog/heap.h"
#include "catalog/pg_am.h"
#include "catalog/pg_type.h"
#include "catalog/toasting.h"
#include "commands/defrem.h"
#include "nodes/makefuncs.h"
#include "optimizer/optimizer.h"
#include "utils/array.h"
}

namespace cleave::extension {
namespace {

// Dropped columns keep their places and sizes. The storage of a plain table needs that. For a shard
// it spares the server converting each row, after which a trigger's transition table would lack
// the generated values.
TupleDesc columns_like(TupleDesc model) {
  TupleDesc columns = CreateTemplateTupleDesc(model->natts);
  for (int at = 0; at < model->natts; ++at) {
    const auto number = static_cast<AttrNumber>(at + 1);
    const FormData_pg_attribute* original = TupleDescAttr(model, at);
    FormData_pg_attribute* column = TupleDescAttr(columns, at);
    if (original->attisdropped) {
      TupleDescInitEntry(columns, number, NameStr(original->attname), INT4OID, -1, 0);
      column->attlen = original->attlen;
      column->attalign = original->attalign;
      column->attbyval = original->attbyval;
    } else {
      TupleDescCopyEntry(columns, number, model, number);
      column->attnotnull = original->attnotnull;
      column->attgenerated = original->attgenerated;
      column->attislocal = false;
      column->attinhcount = 1;
      if (kPartitionsHaveIdentity) column->attidentity = original->attidentity;
    }
    column_changed(columns, at);
  }
  return columns;
}

CookedConstraint* inherited(ConstrType type, const char* expression) {
  auto* cooked = static_cast<CookedConstraint*>(palloc0(sizeof(CookedConstraint)));
  cooked->contype = type;
  cooked->expr = static_cast<Node*>(stringToNode(expression));
  Bitmapset* used = nullptr;
  pull_varattnos(cooked->expr, 1, &used);
  if (bms_is_member(InvalidAttrNumber - FirstLowInvalidHeapAttributeNumber, used)) {
    elog(ERROR, "a shard cannot have an expression over the whole row");
  }
  cooked->inhcount = 1;
  return cooked;
}

// Plain defaults are left out: rows get them from the table, before they are routed.
List* constraints_of(TupleDesc table) {
  const TupleConstr* model = table->constr;
  List* constraints = NIL;
  for (int at = 0; model != nullptr && at < model->num_defval; ++at) {
    const AttrNumber number = model->defval[at].adnum;
    if (TupleDescAttr(table, number - 1)->attgenerated == '\0') continue;
    CookedConstraint* generator = inherited(CONSTR_DEFAULT, model->defval[at].adbin);
    generator->attnum = number;
    constraints = lappend(constraints, generator);
  }
  for (int at = 0; model != nullptr && at < model->num_check; ++at) {
    CookedConstraint* check = inherited(CONSTR_CHECK, model->check[at].ccbin);
    check->name = pstrdup(model->check[at].ccname);
    check->skip_validation = !model->check[at].ccvalid;
    copy_enforcement(model->check[at], check);
    constraints = lappend(constraints, check);
  }
  return constraints;
}

// Where NOT NULL is a constraint with a name, a partition has one of its own for each.
void copy_not_null_constraints(Oid table, Oid target) {
  for (const SystemRow& row :
       SystemRow::matching(ConstraintRelationId, ConstraintRelidTypidNameIndexId,
                           {{Anum_pg_constraint_conrelid, table}})) {
    auto& form = row.as<FormData_pg_constraint>();
    if (form.contype != kNotNullConstraint) continue;
    form.conrelid = target;
    const Datum key = row.get(Anum_pg_constraint_conkey).value();
    pg_call([&] {
      const auto* number = reinterpret_cast<AttrNumber*>(ARR_DATA_PTR(DatumGetArrayTypeP(key)));
      const ConstraintColumns column{.count = 1,
                                     .own{get_attnum(target, get_attname(table, *number, false))}};
      store_inherited(form, NameStr(form.conname), InvalidOid, column);
    });
  }
}

// Autovacuum would only slow the job down. The swap gives the target the real options.
Datum without_autovacuum(Datum options) {
  DefElem* off = makeDefElem(pstrdup("autovacuum_enabled"),
                             reinterpret_cast<Node*>(makeString(pstrdup("false"))), -1);
  return transformRelOptions(options, lappend(NIL, off), nullptr, nullptr, false, false);
}

}  // namespace

char own_replica_identity(const PlannedTable& table) {
  const char present = describe(table.table).relreplident;
  return table.is_plain() ? table.sources.front().own_replica_identity.value_or(present) : present;
}

Oid create_target(const PlannedTable& table, const Target& target) {
  const Arena arena;
  const AllocateIn in_arena(arena);
  const auto parent = OpenRelation::briefly(table.table, AccessShareLock);
  const FormData_pg_class model = describe(table.model());
  const std::string name = name_in_shard(RelationGetRelationName(parent.get()), target.id);
  const Datum options = options_datum(table.storage.options).value_or(0);
  const Oid method =
      is_here(target.node) ? HEAP_TABLE_AM_OID : pg_call(get_table_am_oid, "cleave_remote", false);

  const Oid id = pg_call([&] {
    return heap_create_with_catalog(
        name.c_str(), parent->rd_rel->relnamespace, model.reltablespace, InvalidOid, InvalidOid,
        InvalidOid, parent->rd_rel->relowner, method, columns_like(parent->rd_att),
        constraints_of(parent->rd_att), RELKIND_RELATION, RELPERSISTENCE_PERMANENT,
        /*shared_relation=*/false, /*mapped_relation=*/false, ONCOMMIT_NOOP,
        without_autovacuum(options), /*use_user_acl=*/false, /*allow_system_table_mods=*/false,
        /*is_internal=*/true, InvalidOid, nullptr);
  });
  next_command();
  copy_not_null_constraints(table.table, id);
  pg_call(NewRelationCreateToastTable, id, options_datum(table.storage.toast_options).value_or(0));
  next_command();

  for (int at = 0; at < parent->rd_att->natts; ++at) {
    if (!TupleDescAttr(parent->rd_att, at)->attisdropped) continue;
    drop_object({RelationRelationId, id, at + 1});
  }
  copy_column_settings(table.table, id);
  edit_class(id, [&](SystemRow&, FormData_pg_class& form) {
    form.relreplident = own_replica_identity(table);
  });
  next_command();
  return id;
}

}  // namespace cleave::extension
