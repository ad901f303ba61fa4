#include "extension/query/route/run.h"

#include <numeric>

#include "extension/cluster/serializable/conflicts.h"
#include "extension/pg/names.h"
#include "extension/pg/tuple/key_hash.h"
#include "extension/pg/version.h"
#include "extension/query/horizon/guard.h"
#include "extension/query/route/lone.h"

extern "C" {
#include "access/xact.h"
#include "commands/explain.h"
#include "executor/executor.h"
#include "nodes/nodeFuncs.h"
#include "pgstat.h"
#include "storage/lmgr.h"
}

namespace cleave::extension {
namespace {

const CustomScan* plan_of(const CustomScanState* state) {
  return castNode(CustomScan, state->ss.ps.plan);
}

// A recheck of a changed row runs in a query of its own, which must see the same rows.
EState* outermost(EState* query) {
  while (query->es_epq_active != nullptr) query = query->es_epq_active->parentestate;
  return query;
}

}  // namespace

RouteRun::RouteRun(CustomScanState* state)
    : query_(outermost(state->ss.ps.state)),
      route_(Route::unpack(static_cast<Node*>(linitial(plan_of(state)->custom_private)))),
      expressions_(nodes_of<ExprState>(
          pg_call(ExecInitExprList, plan_of(state)->custom_exprs, &state->ss.ps))),
      parameter_context_(pg_call(CreateExprContext, state->ss.ps.state)),
      parameters_(list_length(plan_of(state)->custom_exprs)),
      row_(list_length(plan_of(state)->custom_scan_tlist)) {
  for (const Oid table : route_.tables) {
    const auto& added = placements_.emplace_back(remote_placement(table));
    if (!added || (placements_.size() > 1 && !added->matches(*placements_.front()))) {
      throw Error(sqlstate::kInternal, "a plan has outlived the layout of \"{}\"",
                  relation_name(table));
    }
  }
  for (const ExprState* expression : expressions_) {
    remote_.parameter_types.push_back(pg_call(exprType, reinterpret_cast<Node*>(expression->expr)));
  }
  TupleDesc columns = state->ss.ss_ScanTupleSlot->tts_tupleDescriptor;
  for (int at = 0; at < columns->natts; ++at) {
    remote_.result_types.push_back(TupleDescAttr(columns, at)->atttypid);
  }
  if (route_.effect == Route::Effect::writes) remote_.access = Access::write;
  if (route_.effect == Route::Effect::locks) remote_.access = Access::lock;
}

std::vector<RowHash> RouteRun::hashes_of(std::optional<Datum> key) const {
  if (route_.keys == Route::Keys::all) return {};
  if (route_.keys == Route::Keys::one || !key) {
    return {hash_of_key(route_.hash_function, route_.hash_collation, key)};
  }
  return hashes_of_keys(route_.hash_function, route_.hash_collation, *key);
}

// Never none, because an aggregate has a result even then.
std::vector<std::size_t> RouteRun::shards_for(std::optional<Datum> key) const {
  if (route_.keys == Route::Keys::all) {
    std::vector<std::size_t> all(placements_.front()->shards.size());
    std::iota(all.begin(), all.end(), 0);
    return all;
  }
  std::set<std::size_t> shards;
  for (const RowHash hash : hashes_of(key)) {
    shards.insert(placements_.front()->index.find(hash).value());
  }
  if (shards.empty()) shards.insert(0);
  return {shards.begin(), shards.end()};
}

Sql RouteRun::text_for(std::size_t shard) const {
  std::string text;
  ByteReader pieces(route_.text);
  for (const auto& placement : placements_) {
    text.append(pieces.text()) += to_sql(qualified_name(placement->shards[shard].relation)).text();
  }
  return Sql::verbatim(std::move(text.append(pieces.rest())));
}

LOCKMODE RouteRun::lock_mode() const {
  if (route_.effect == Route::Effect::writes) return RowExclusiveLock;
  return route_.effect == Route::Effect::locks ? RowShareLock : AccessShareLock;
}

void RouteRun::send(std::size_t shard, RemoteCursor::Commit commit) {
  for (const auto& placement : placements_) {
    const Oid stub = placement->shards[shard].relation;
    pg_call(LockRelationOid, stub, lock_mode());
    require_snapshot_after_cutover(stub, query_->es_snapshot);
  }
  remote_.text = text_for(shard);
  cursors_.emplace_back(placements_.front()->shards[shard].node, remote_, parameters_,
                        View::of(query_), commit);
}

// The tables are joined by their keys, so the key that is given for one holds for all.
void RouteRun::track_conflicts(std::optional<Datum> key) const {
  for (const Oid table : route_.reference_tables) track_read(OpenRelation(table, NoLock).get());
  for (const auto& placement : placements_) {
    const OpenRelation stub(placement->shards[shards_.front()].relation, lock_mode());
    const auto track = [&](std::optional<RowHash> hash) {
      if (!route_.is_blind) track_read(stub.get(), hash);
      if (route_.effect == Route::Effect::writes) track_write(stub.get(), hash);
    };
    if (route_.keys == Route::Keys::all) track(std::nullopt);
    std::ranges::for_each(hashes_of(key), track);
  }
}

void RouteRun::start() {
  pg_call(MemoryContextReset, parameter_context_->ecxt_per_tuple_memory);
  for (int at = 0; at < parameters_.size(); ++at) {
    bool is_null = false;
    const Datum value =
        pg_call(ExecEvalExprSwitchContext, expressions_[at], parameter_context_, &is_null);
    parameters_.set(at, is_null ? std::nullopt : std::optional{value});
  }
  const std::optional<Datum> key =
      route_.keys != Route::Keys::all ? parameters_.get(route_.key_parameter) : std::nullopt;
  shards_ = shards_for(key);
  if (conflicts_are_tracked()) track_conflicts(key);
  if (remote_.access == Access::write) View::of(query_).writes_as = query_->es_output_cid;
  const bool alone = route_.self_contained && shards_.size() == 1 && ends_its_transaction(query_);
  send(shards_.front(),
       alone ? RemoteCursor::Commit::at_once : RemoteCursor::Commit::with_transaction);
}

bool RouteRun::next(TupleTableSlot* row) {
  if (shards_.empty()) start();
  for (; finished_ < shards_.size(); ++finished_) {
    // The first shard is written alone. Two statements that change the same rows everywhere meet
    // there, and do not each take a node and deadlock.
    while ((remote_.access != Access::write || finished_ > 0) &&
           finished_ + cursors_.size() < shards_.size()) {
      send(shards_[finished_ + cursors_.size()], RemoteCursor::Commit::with_transaction);
    }
    if (cursors_.front().next(row_)) {
      ExecClearTuple(row);
      row_.copy_to(row->tts_values, row->tts_isnull);
      ExecStoreVirtualTuple(row);
      return true;
    }
    if (remote_.access == Access::write) {
      count_written(shards_[finished_], cursors_.front().processed());
    }
    cursors_.pop_front();
  }
  return false;
}

// The stub's counters tell autovacuum when to analyze it.
void RouteRun::count_written(std::size_t shard, std::uint64_t rows) const {
  query_->es_processed += rows;
  const CmdType command = query_->es_plannedstmt->commandType;
  const OpenRelation stub(placements_.front()->shards[shard].relation, NoLock);
  pg_call([&] {
    for (std::uint64_t left = rows; left > 0; --left) {
      if (command == CMD_INSERT) pgstat_count_heap_insert(stub.get(), 1);
      if (command == CMD_UPDATE) count_update(stub.get());
      if (command == CMD_DELETE) pgstat_count_heap_delete(stub.get());
    }
  });
}

void RouteRun::restart() {
  cursors_.clear();
  shards_.clear();
  finished_ = 0;
}

void RouteRun::explain(ExplainState* output) {
  std::vector<std::size_t> shards = shards_;
  if (route_.keys == Route::Keys::all) {
    shards = shards_for(std::nullopt);
  } else if (const Expr* key = expressions_[route_.key_parameter]->expr; IsA(key, Const)) {
    const auto* value = castNode(Const, key);
    shards = shards_for(value->constisnull ? std::nullopt : std::optional{value->constvalue});
  }
  const std::vector<Shard>& all = placements_.front()->shards;
  std::set<NodeId> nodes;
  for (const std::size_t shard : shards) nodes.insert(all[shard].node);
  std::string titles;
  for (const NodeId node : nodes) titles += (titles.empty() ? "" : ", ") + find_node(node).title();
  const auto show = [&](const char* label, const std::string& value) {
    pg_call(ExplainPropertyText, label, value.c_str(), output);
  };
  show("Shards", shards.empty() ? "chosen by key at execution"
                                : fmt::format("{} of {}", shards.size(), all.size()));
  if (!shards.empty()) show("Runs On", titles);
  show("Remote Query", text_for(shards.empty() ? 0 : shards.front()).text());
}

}  // namespace cleave::extension
