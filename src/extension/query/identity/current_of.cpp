#include "extension/query/identity/current_of.h"

#include <span>

#include "extension/pg/scope.h"
#include "extension/pg/transaction.h"
#include "extension/query/identity/callbacks.h"

extern "C" {
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/partition.h"
#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "lib/binaryheap.h"
#include "nodes/nodeFuncs.h"
#include "utils/builtins.h"
#include "utils/portal.h"
}

namespace cleave::extension {
namespace {

using PlaceKey = std::tuple<Oid, BlockNumber, OffsetNumber>;

PlaceKey key_of(const RowPlace& row) {
  return {row.shard, ItemPointerGetBlockNumberNoCheck(&row.place), row.place.ip_posid};
}

struct Arrival {
  RowPlace row;
  // No longer current after a rollback to a savepoint.
  TransactionId subtransaction;
};

struct Journal {
  bool has_had_cursor = false;
  std::map<PlaceKey, Arrival> arrivals;
  // The commands that took rows out of each shard, the latest first.
  std::map<Oid, std::set<CommandId, std::greater<>>> departures;
};

Journal& journal() { return Transaction::part<Journal>(); }

// The version of the row that the snapshot sees, if any.
std::optional<RowPlace> visible_version(RowPlace row, Snapshot snapshot) {
  const OpenRelation shard(row.shard, AccessShareLock);
  const bool is_visible = pg_call([&] {
    TableScanDesc scan = table_beginscan_tid(shard.get(), snapshot);
    table_tuple_get_latest_tid(scan, &row.place);
    table_endscan(scan);
    TupleTableSlot* slot = table_slot_create(shard.get(), nullptr);
    const bool found = table_tuple_fetch_row_version(shard.get(), &row.place, snapshot, slot);
    ExecDropSingleTupleTableSlot(slot);
    return found;
  });
  return is_visible ? std::optional{row} : std::nullopt;
}

std::optional<RowPlace> arrival_from(const RowPlace& row) {
  const auto found = journal().arrivals.find(key_of(row));
  if (found == journal().arrivals.end() ||
      !TransactionIdIsCurrentTransactionId(found->second.subtransaction)) {
    return std::nullopt;
  }
  return found->second.row;
}

// Where this transaction has taken the row, or a later version of it in the same shard.
std::optional<RowPlace> next_shard_of(const RowPlace& row, Snapshot snapshot) {
  const auto commands = journal().departures.find(row.shard);
  if (commands == journal().departures.end()) return std::nullopt;
  if (const std::optional<RowPlace> arrived = arrival_from(row)) return arrived;
  if (visible_version(row, snapshot)) return std::nullopt;
  SnapshotData earlier = *snapshot;
  for (const CommandId command : commands->second) {
    earlier.curcid = command;
    if (const std::optional<RowPlace> last = visible_version(row, &earlier)) {
      return arrival_from(*last);
    }
  }
  return std::nullopt;
}

// The scan whose row the node has just passed on unchanged.
const ScanState* current_scan(const PlanState* node) {
  if (node == nullptr || node->chgParam != nullptr) return nullptr;
  switch (nodeTag(node)) {
    case T_AppendState: {
      const auto* all = reinterpret_cast<const AppendState*>(node);
      return all->as_whichplan >= 0 ? current_scan(all->appendplans[all->as_whichplan]) : nullptr;
    }
    case T_MergeAppendState: {
      const auto* all = reinterpret_cast<const MergeAppendState*>(node);
      return binaryheap_empty(all->ms_heap)
                 ? nullptr
                 : current_scan(all->mergeplans[DatumGetInt32(binaryheap_first(all->ms_heap))]);
    }
    case T_LimitState:
    case T_ResultState:
      return current_scan(outerPlanState(node));
    case T_SubqueryScanState:
      return current_scan(reinterpret_cast<const SubqueryScanState*>(node)->subplan);
    case T_BitmapHeapScanState:
    case T_CustomScanState:
    case T_IndexOnlyScanState:
    case T_IndexScanState:
    case T_SampleScanState:
    case T_SeqScanState:
    case T_TidRangeScanState:
    case T_TidScanState:
      return reinterpret_cast<const ScanState*>(node);
    default:
      return nullptr;
  }
}

// The rows that make up the cursor's current one, and that a write may mean.
std::vector<RowPlace> current_rows(const QueryDesc& cursor) {
  std::vector<RowPlace> rows;
  const EState& state = *cursor.estate;
  if (state.es_rowmarks != nullptr) {
    for (const ExecRowMark* mark : std::span(state.es_rowmarks, state.es_range_table_size)) {
      if (mark != nullptr && RowMarkRequiresRowShareLock(mark->markType) &&
          ItemPointerIsValid(&mark->curCtid)) {
        rows.push_back({mark->relid, mark->curCtid});
      }
    }
  } else if (const ScanState* scan = current_scan(cursor.planstate);
             scan != nullptr && scan->ss_currentRelation != nullptr &&
             !TupIsNull(scan->ss_ScanTupleSlot)) {
    rows.push_back(
        {scan->ss_currentRelation->rd_id,
         IsA(scan, IndexOnlyScanState)
             ? reinterpret_cast<const IndexOnlyScanState*>(scan)->ioss_ScanDesc->xs_heaptid
             : scan->ss_ScanTupleSlot->tts_tid});
  }
  return rows;
}

const char* cursor_name(const CurrentOfExpr& condition, ParamListInfo parameters) {
  if (condition.cursor_name != nullptr) return condition.cursor_name;
  if (parameters == nullptr || condition.cursor_param > parameters->numParams) return nullptr;
  return pg_call([&]() -> const char* {
    ParamExternData room{};
    const ParamExternData* name =
        parameters->paramFetch != nullptr
            ? parameters->paramFetch(parameters, condition.cursor_param, false, &room)
            : &parameters->params[condition.cursor_param - 1];
    return name->isnull || name->ptype != REFCURSOROID ? nullptr : TextDatumGetCString(name->value);
  });
}

std::optional<RowPlace> row_of_cursor(const CurrentOfExpr& condition,
                                      const ModifyTableState& write) {
  const EState& query = *write.ps.state;
  const char* name = cursor_name(condition, query.es_param_list_info);
  const PortalData* cursor = pg_call(GetPortalByName, name);
  if (cursor == nullptr || cursor->strategy != PORTAL_ONE_SELECT || cursor->atStart ||
      cursor->atEnd || cursor->queryDesc == nullptr || cursor->queryDesc->estate == nullptr) {
    return std::nullopt;
  }
  std::vector<RowPlace> rows = current_rows(*cursor->queryDesc);
  const Oid table = write.rootResultRelInfo->ri_RelationDesc->rd_id;
  std::erase_if(rows, [&](const RowPlace& row) {
    return !list_member_oid(pg_call(get_partition_ancestors, row.shard), table);
  });
  if (rows.empty()) return std::nullopt;
  if (rows.size() > 1) {
    throw Error(SqlState{"24000"}, "cursor \"{}\" locks \"{}\" more than once", name,
                RelationGetRelationName(write.rootResultRelInfo->ri_RelationDesc))
        .with_hint("Name one use of the table in FOR UPDATE OF.");
  }
  RowPlace row = rows.front();
  while (const std::optional<RowPlace> next = next_shard_of(row, query.es_snapshot)) row = *next;
  return row;
}

bool collect_cursor_scans(PlanState* node, List** scans) {
  if (IsA(node, TidScanState) && castNode(TidScanState, node)->tss_isCurrentOf) {
    *scans = lappend(*scans, node);
  }
  return planstate_tree_walker(node, as_callback<collect_cursor_scans>(), scans);
}

// A scan that has its list of places does not ask the cursor.
void point_at(TidScanState* scan, const RowPlace& row) {
  if (scan->tss_TidList != nullptr) return;
  Relation shard = scan->ss.ss_currentRelation;
  pg_call([&] {
    if (scan->ss.ss_currentScanDesc == nullptr) {
      scan->ss.ss_currentScanDesc = table_beginscan_tid(shard, scan->ss.ps.state->es_snapshot);
    }
    scan->tss_TidList = new (palloc(sizeof row.place)) ItemPointerData(row.place);
  });
  scan->tss_NumTids = shard->rd_id == row.shard ? 1 : 0;
  scan->tss_TidPtr = -1;
}

}  // namespace

void resolve_current_of(ModifyTableState* write) {
  if (!has_had_cursor()) return;
  List* scans = NIL;
  pg_call(collect_cursor_scans, outerPlanState(write), &scans);
  if (scans == NIL) return;
  const auto* plan = castNode(TidScan, linitial_node(TidScanState, scans)->ss.ps.plan);
  const std::optional<RowPlace> row =
      row_of_cursor(*linitial_node(CurrentOfExpr, plan->tidquals), *write);
  if (!row) return;
  for (TidScanState* scan : nodes_of<TidScanState>(scans)) {
    around_each_row(&scan->ss.ps, [scan, row = *row] { point_at(scan, row); });
  }
}

void note_cursor() { journal().has_had_cursor = true; }

bool has_had_cursor() { return journal().has_had_cursor; }

void note_crossing(const RowPlace& from, const RowPlace& to, CommandId command) {
  if (!has_had_cursor()) return;
  journal().arrivals[key_of(from)] = {to, pg_call(GetCurrentTransactionId)};
  journal().departures[from.shard].insert(command);
}

}  // namespace cleave::extension
