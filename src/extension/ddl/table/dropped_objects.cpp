#include "extension/ddl/table/dropped_objects.h"

#include "extension/catalog/lookup.h"
#include "extension/catalog/relations.h"
#include "extension/catalog/scan.h"
#include "extension/pg/function.h"
#include "extension/pg/system_row.h"

extern "C" {
#include "catalog/dependency.h"
#include "catalog/namespace.h"
#include "catalog/objectaccess.h"
#include "catalog/pg_depend.h"
#include "catalog/pg_proc.h"
#include "executor/executor.h"
#include "optimizer/paths.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/syscache.h"
#include "utils/tuplestore.h"
}

namespace cleave::extension {
namespace {

HiddenShardDrops* hidden_drops = nullptr;

// The server drops the parts before the whole, so the links to it are still there.
bool belongs_to_shard(Oid catalog, Oid object) {
  if (catalog == RelationRelationId && find_shard(object)) return true;
  // A foreign key has a constraint for each shard that it references.
  if (catalog == ConstraintRelationId) {
    const FormData_pg_constraint& form = constraint_row(object).as<FormData_pg_constraint>();
    if (form.conparentid != InvalidOid && find_shard(form.confrelid)) return true;
  }
  return std::ranges::any_of(
      SystemRow::matching(DependRelationId, DependDependerIndexId,
                          {{Anum_pg_depend_classid, catalog}, {Anum_pg_depend_objid, object}}),
      [](const SystemRow& row) {
        const auto& link = row.as<FormData_pg_depend>();
        if (link.objsubid != 0 || link.refobjid == link.objid) return false;
        if (link.deptype == DEPENDENCY_AUTO) {
          return link.refclassid == RelationRelationId &&
                 belongs_to_shard(link.refclassid, link.refobjid);
        }
        return link.deptype == DEPENDENCY_INTERNAL &&
               belongs_to_shard(link.refclassid, link.refobjid);
      });
}

// InvalidOid where the extension is not installed in this version.
Oid filtering_function() {
  if (!pg_entry([] { return extension_installed() && !versions_differ(); })) return InvalidOid;
  return GetSysCacheOid3(PROCNAMEARGSNSP, Anum_pg_proc_oid, CStringGetDatum("dropped_objects"),
                         PointerGetDatum(buildoidvector(nullptr, 0)),
                         ObjectIdGetDatum(get_namespace_oid("cleave_internal", true)));
}

void leave_out_shards(ReturnSetInfo* result) {
  constexpr int kOriginal = 3;
  MemoryContext caller = MemoryContextSwitchTo(result->econtext->ecxt_per_query_memory);
  Tuplestorestate* kept = tuplestore_begin_heap(/*randomAccess=*/true, false, work_mem);
  MemoryContextSwitchTo(caller);
  TupleTableSlot* row = MakeSingleTupleTableSlot(result->setDesc, &TTSOpsMinimalTuple);
  while (tuplestore_gettupleslot(result->setResult, /*forward=*/true, /*copy=*/false, row)) {
    slot_getallattrs(row);
    const Datum* values = row->tts_values;
    if (!hidden_drops->hides(DatumGetObjectId(values[0]), DatumGetObjectId(values[1]),
                             DatumGetBool(values[kOriginal]))) {
      tuplestore_puttupleslot(kept, row);
    }
  }
  ExecDropSingleTupleTableSlot(row);
  tuplestore_end(std::exchange(result->setResult, kept));
}

}  // namespace

HiddenShardDrops::HiddenShardDrops(const Node* statement)
    : outer_(hidden_drops),
      repeats_for_shards_(
          IsA(statement, AlterTableStmt) &&
          !find_shard(find_relation(castNode(AlterTableStmt, statement)->relation))) {
  hidden_drops = this;
}

HiddenShardDrops::~HiddenShardDrops() { hidden_drops = outer_; }

CLEAVE_FUNCTION(cleave_dropped_objects) {
  pg_call(pg_event_trigger_dropped_objects, call.info());
  if (hidden_drops != nullptr) {
    pg_call(leave_out_shards, reinterpret_cast<ReturnSetInfo*>(call.info()->resultinfo));
  }
  return kVoid;
}

void note_dropped_object(const ObjectEvent& event) {
  if (event.type != OAT_DROP || hidden_drops == nullptr) return;
  pg_entry([&] {
    if (belongs_to_shard(event.catalog, event.id)) hidden_drops->add(event.catalog, event.id);
  });
}

void redirect_dropped_objects(const Paths& paths) {
  for (int at = 0; at < list_length(paths.entry->functions); ++at) {
    Node* call = list_nth_node(RangeTblFunction, paths.entry->functions, at)->funcexpr;
    if (!IsA(call, FuncExpr)) continue;
    Oid& function = castNode(FuncExpr, call)->funcid;
    if (function != F_PG_EVENT_TRIGGER_DROPPED_OBJECTS) continue;
    if (const Oid filtering = filtering_function()) function = filtering;
  }
}

}  // namespace cleave::extension
