#include "server/reshape/create_target.h"

#include "server/bridge/names.h"
#include "server/bridge/system_row.h"
#include "server/bridge/version.h"
#include "server/plan/shard_names.h"
#include "server/planner/table_facts.h"
#include "server/reshape/statistics.h"

extern "C" {
#include "access/attmap.h"
#include "access/reloptions.h"
#include "catalog/heap.h"
#include "catalog/pg_am.h"
#include "catalog/pg_type.h"
#include "catalog/toasting.h"
#include "commands/defrem.h"
#include "nodes/makefuncs.h"
#include "rewrite/rewriteManip.h"
#include "utils/array.h"
}

namespace cleave::server {
namespace {

struct Shape {
  TupleDesc columns;
  // For each of the table's columns, its number in the target.
  AttrMap* numbers;
};

// A shard leaves out dropped columns. The storage of a plain table must keep their places.
Shape shape_of(TupleDesc model, bool keep_places) {
  int places = 0;
  for (int at = 0; at < model->natts; ++at) {
    if (keep_places || !TupleDescAttr(model, at)->attisdropped) ++places;
  }
  Shape shape{CreateTemplateTupleDesc(places), make_attrmap(model->natts)};
  AttrNumber count = 0;
  for (int at = 0; at < model->natts; ++at) {
    const FormData_pg_attribute* original = TupleDescAttr(model, at);
    if (original->attisdropped) {
      if (keep_places) {
        TupleDescInitEntry(shape.columns, ++count, NameStr(original->attname), INT4OID, -1, 0);
      }
      continue;
    }
    shape.numbers->attnums[at] = ++count;
    TupleDescCopyEntry(shape.columns, count, model, static_cast<AttrNumber>(at + 1));
    FormData_pg_attribute* column = TupleDescAttr(shape.columns, count - 1);
    column->attnotnull = original->attnotnull;
    column->attgenerated = original->attgenerated;
    column->attislocal = false;
    column->attinhcount = 1;
    if (kPartitionsHaveIdentity) column->attidentity = original->attidentity;
    column_changed(shape.columns, count - 1);
  }
  return shape;
}

CookedConstraint* inherited(ConstrType type, const char* expression, const Shape& shape) {
  auto* cooked = static_cast<CookedConstraint*>(palloc0(sizeof(CookedConstraint)));
  bool whole_row = false;
  cooked->contype = type;
  cooked->expr = map_variable_attnos(static_cast<Node*>(stringToNode(expression)), 1, 0,
                                     shape.numbers, InvalidOid, &whole_row);
  if (whole_row) elog(ERROR, "a shard cannot have an expression over the whole row");
  cooked->inhcount = 1;
  return cooked;
}

// Plain defaults are left out: rows get them from the table, before they are routed.
List* constraints_of(const TupleConstr* model, const Shape& shape) {
  List* constraints = NIL;
  for (int at = 0; model != nullptr && at < model->num_defval; ++at) {
    const AttrNumber number = shape.numbers->attnums[model->defval[at].adnum - 1];
    if (TupleDescAttr(shape.columns, number - 1)->attgenerated == '\0') continue;
    CookedConstraint* generator = inherited(CONSTR_DEFAULT, model->defval[at].adbin, shape);
    generator->attnum = number;
    constraints = lappend(constraints, generator);
  }
  for (int at = 0; model != nullptr && at < model->num_check; ++at) {
    CookedConstraint* check = inherited(CONSTR_CHECK, model->check[at].ccbin, shape);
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
  const bool becomes_plain = !table.distribution;
  const Oid method =
      is_here(target.node) ? HEAP_TABLE_AM_OID : pg_call(get_table_am_oid, "cleave_remote", false);

  const Oid id = pg_call([&] {
    const Shape shape = shape_of(parent->rd_att, becomes_plain);
    return heap_create_with_catalog(
        name.c_str(), parent->rd_rel->relnamespace, model.reltablespace, InvalidOid, InvalidOid,
        InvalidOid, parent->rd_rel->relowner, method, shape.columns,
        constraints_of(parent->rd_att->constr, shape), RELKIND_RELATION, RELPERSISTENCE_PERMANENT,
        /*shared_relation=*/false, /*mapped_relation=*/false, ONCOMMIT_NOOP,
        without_autovacuum(options), /*use_user_acl=*/false, /*allow_system_table_mods=*/false,
        /*is_internal=*/true, InvalidOid, nullptr);
  });
  next_command();
  copy_not_null_constraints(table.table, id);
  pg_call(NewRelationCreateToastTable, id, options_datum(table.storage.toast_options).value_or(0));
  next_command();

  for (int at = 0; becomes_plain && at < parent->rd_att->natts; ++at) {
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

}  // namespace cleave::server
