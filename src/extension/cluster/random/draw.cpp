#include "extension/cluster/random/draw.h"

#include "extension/catalog/lookup.h"
#include "extension/cluster/node/nodes.h"
#include "extension/cluster/random/key.h"
#include "extension/pg/function.h"
#include "extension/pg/names.h"
#include "extension/pg/statement.h"
#include "extension/pg/tuple/key_hash.h"

extern "C" {
#include "catalog/namespace.h"
#include "catalog/partition.h"
#include "common/pg_prng.h"
#include "executor/executor.h"
#include "nodes/makefuncs.h"
#include "partitioning/partbounds.h"
#include "partitioning/partdesc.h"
#include "tcop/utility.h"
#include "utils/partcache.h"
}

namespace cleave::extension {
namespace {

// A node by weight, then one of its shards. While no worker with a shard has any weight, those on
// this server take the rows, and failing that all do: an insert is never refused for it.
Oid draw_shard(std::span<const Oid> shards) {
  std::map<NodeId, std::vector<Oid>> on_node;
  for (const Oid shard : shards) {
    on_node[node_of_stub(shard).value_or(kCoordinator)].push_back(shard);
  }
  std::span<const Oid> choice = shards;
  if (on_node.contains(kCoordinator)) choice = on_node[kCoordinator];
  double total = 0;
  for (const ClusterNode& node : worker_nodes()) {
    if (node.weight <= 0 || !on_node.contains(node.id)) continue;
    total += node.weight;
    if (pg_prng_double(&pg_global_prng_state) * total < node.weight) choice = on_node[node.id];
  }
  return choice[pg_prng_uint64_range(&pg_global_prng_state, 0, choice.size() - 1)];
}

// A key that the server routes to the named relation if that is a shard, or else to a drawn one.
Datum draw_key(Oid table, Oid named) {
  if (!has_random_key(table)) {
    throw Error(sqlstate::kWrongObjectType, "\"{}\" is not distributed randomly",
                relation_name(table));
  }
  const OpenRelation relation(table, AccessShareLock);
  const PartitionDescData* partitions = pg_call(RelationGetPartitionDesc, relation.get(), true);
  const std::vector<Oid> shards(partitions->oids, partitions->oids + partitions->nparts);
  // The server then says that it finds no partition.
  if (shards.empty()) return Int32GetDatum(0);
  const PartitionBoundInfoData* bounds = partitions->boundinfo;
  const std::vector<int> shard_at(bounds->indexes, bounds->indexes + bounds->nindexes);
  const Oid shard = std::ranges::count(shards, named) != 0 ? named : draw_shard(shards);
  const PartitionKeyData* hashing = pg_call(RelationGetPartitionKey, relation.get());
  return pg_call([&] {
    for (std::int32_t candidate = 0;; ++candidate) {
      const Datum key = Int32GetDatum(candidate);
      const RowHash hash = hash_of_key(hashing->partsupfunc, *hashing->partcollation, key);
      const int at = shard_at[static_cast<std::uint64_t>(hash) % shard_at.size()];
      if (at >= 0 && shards[at] == shard) return key;
    }
  });
}

Oid repeated_shard = InvalidOid;

// One statement's. The server asks again after a BEFORE trigger, and must get the same answer.
class Draws {
 public:
  explicit Draws(const RangeVar* copied_into = nullptr) : copied_into_(copied_into) {}

  Datum key_for(Oid table) {
    if (const auto found = keys_.find(table); found != keys_.end()) return found->second;
    const Oid named = copied_into_ == nullptr ? repeated_shard
                                              : pg_call(RangeVarGetRelidExtended, copied_into_,
                                                        NoLock, RVR_MISSING_OK, nullptr, nullptr);
    const Datum key = draw_key(table, named);
    return keys_[table] = key;
  }

 private:
  const RangeVar* copied_into_;
  std::map<Oid, Datum> keys_;
};

Draws* running = nullptr;
std::map<const EState*, Draws> draws_of_query;

class Running {
 public:
  explicit Running(Draws& draws) : outer_(std::exchange(running, &draws)) {}
  Running(const Running&) = delete;
  Running& operator=(const Running&) = delete;
  ~Running() { running = outer_; }

 private:
  Draws* outer_;
};

// Lives as long as the query, whose WITH clause may go on inserting when it is being finished.
class QueryEntry {
 public:
  explicit QueryEntry(const EState* query) : query_(query) {
    draws_of_query.emplace(query, Draws{});
  }
  QueryEntry(const QueryEntry&) = delete;
  QueryEntry& operator=(const QueryEntry&) = delete;
  ~QueryEntry() { draws_of_query.erase(query_); }

 private:
  const EState* query_;
};

Oid table_of(const ResultRelInfo* result) {
  if (result->ri_RootResultRelInfo != nullptr) {
    return result->ri_RootResultRelInfo->ri_RelationDesc->rd_id;
  }
  const RelationData* relation = result->ri_RelationDesc;
  if (!relation->rd_rel->relispartition) {
    return relation->rd_rel->relkind == RELKIND_PARTITIONED_TABLE ? relation->rd_id : InvalidOid;
  }
  if (const std::optional<Shard> shard = find_shard(relation->rd_id)) return shard->table;
  return pg_call(get_partition_parent, relation->rd_id, true);
}

// Any row belongs in any shard, so an updated one stays where it is.
void prepare(EState* query) {
  const AllocateIn for_query(query->es_query_cxt);
  Oid table = InvalidOid;
  bool is_random = false;
  for (ResultRelInfo* result : nodes_of<ResultRelInfo>(query->es_opened_result_relations)) {
    if (const Oid own = table_of(result); std::exchange(table, own) != own) {
      is_random = has_random_key(table);
    }
    if (!is_random) continue;
    if (!draws_of_query.contains(query)) make_owned_by<QueryEntry>(query->es_query_cxt, query);
    result->ri_PartitionCheckExpr =
        pg_call([&] { return ExecPrepareCheck(lappend(NIL, makeBoolConst(true, false)), query); });
  }
}

}  // namespace

CLEAVE_FUNCTION(cleave_drawn_key) {
  if (running != nullptr) return running->key_for(call.oid(0));
  // A subscription would look for a changed row in one shard only, and skip the change.
  throw Error(sqlstate::kNotSupported, "cannot choose a shard of \"{}\" here",
              relation_name(call.oid(0)))
      .with_detail("Only INSERT, MERGE and COPY can add rows to a randomly distributed table.")
      .with_hint("To subscribe with the table, distribute it by a column.");
}

RepeatDraw::RepeatDraw(Oid shard) : outer_(std::exchange(repeated_shard, shard)) {}

RepeatDraw::~RepeatDraw() { repeated_shard = outer_; }

void prepare_draws(QueryDesc* query, int /*flags*/) {
  if (query->estate->es_opened_result_relations != NIL) pg_entry([&] { prepare(query->estate); });
}

void with_draws(const QueryDesc* query, Proceed proceed) {
  const auto found = draws_of_query.find(query->estate);
  if (found == draws_of_query.end()) return proceed();
  pg_entry([&] {
    const Running scope(found->second);
    pg_call(proceed);
  });
}

void draw_for_copy(Statement& statement) {
  if (statement.loaded_table() == nullptr) return statement.run();
  Draws draws(statement.loaded_table());
  const Running scope(draws);
  statement.run();
}

}  // namespace cleave::extension
