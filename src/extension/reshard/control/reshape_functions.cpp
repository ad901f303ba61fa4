// The functions that move rows. Each ends with the arguments `wait` and `cutover`.

#include "extension/reshard/control/reshape_functions.h"

#include "core/shard/layout.h"
#include "extension/catalog/lookup.h"
#include "extension/catalog/statement_source.h"
#include "extension/cluster/node/nodes.h"
#include "extension/pg/names.h"
#include "extension/reshard/control/control.h"
#include "extension/reshard/control/settings.h"
#include "extension/reshard/control/submit.h"
#include "extension/reshard/control/transaction_block.h"
#include "extension/reshard/plan/named_shards.h"
#include "extension/reshard/plan/obstacles.h"
#include "extension/reshard/plan/reference_table.h"
#include "extension/reshard/steps/in_transaction.h"

extern "C" {
#include "catalog/namespace.h"
#include "tcop/utility.h"
#include "utils/builtins.h"
#include "utils/fmgrprotos.h"
}

namespace cleave::extension {
namespace {

// When a function does its work in the caller's transaction, under a lock, rather than as a job.
enum class InBlock : std::uint8_t { in_any_block, in_open_block, never };

void read_colocation(const Call& call, int position, Request& request) {
  const std::string name = call.text(position);
  if (pg_strcasecmp(name.c_str(), "default") == 0) {
    request.colocate = Colocate::by_default;
  } else if (pg_strcasecmp(name.c_str(), "none") == 0) {
    request.colocate = Colocate::with_none;
  } else {
    request.colocate = Colocate::with_table;
    request.partner = DatumGetObjectId(
        pg_call([&] { return DirectFunctionCall1(regclassin, CStringGetDatum(name.c_str())); }));
  }
}

void read_shard_count(const Call& call, int position, Request& request) {
  if (call.is_null(position)) return;
  request.shard_count = even_layout(call.int4(position)).size();
}

bool is_manual(const std::string& cutover) {
  if (cutover == "auto" || cutover == "manual") return cutover == "manual";
  throw Error(sqlstate::kInvalidParameter, "\"{}\" is not a kind of cutover", cutover)
      .with_hint("Give 'auto' or 'manual'.");
}

// Makes a reference table, or makes one plain again.
Datum run_reference_change(const Call& call, const Request& request) {
  require_coordinator("a reshape");
  // The job has ended when the call returns, so there is nothing to wait for.
  call.boolean(call.info()->nargs - 2);
  if (const std::string cutover = call.text(call.info()->nargs - 1); cutover != "auto") {
    throw Error(sqlstate::kInvalidParameter, "a reference table cannot have cutover \"{}\"",
                cutover)
        .with_detail("Its copies are made and dropped within the calling transaction.")
        .with_hint("Leave out cutover.");
  }
  const JobId job = request.kind == JobKind::distribute ? make_reference_table(request)
                                                        : unmake_reference_table(request);
  return Int64GetDatum(job.value());
}

Datum run(const Call& call, Request request, InBlock in_block) {
  const bool wait = call.boolean(call.info()->nargs - 2);
  request.manual_cutover = is_manual(call.text(call.info()->nargs - 1));
  require_owner(request, request.table);
  pg_call(PreventCommandIfReadOnly, "a reshape");
  if (this_node() != kCoordinator) {
    throw request.refusal(sqlstate::kWrongState)
        .with_detail("This server is a worker.")
        .with_hint("Connect to the coordinator.");
  }

  const Block block = current_block();
  const bool stays_here =
      block == Block::open ? in_block != InBlock::never
                           : block == Block::implicit && in_block == InBlock::in_any_block && wait;
  if (stays_here && !request.manual_cutover) {
    return Int64GetDatum(reshape_in_transaction(request).value());
  }
  if (block == Block::open) {
    throw Error(sqlstate::kActiveTransaction, "this job cannot run inside a transaction block")
        .with_detail("It commits its work step by step, and would wait for this transaction.")
        .with_hint("Call it as a statement of its own, with autocommit on.");
  }
  request.settings = session_settings();
  const JobId job = submit(request);
  if (wait && wait_for_job(job) == job::State::cancelled) {
    throw Error(sqlstate::kCancelled, "job {} was cancelled", job.value());
  }
  return Int64GetDatum(job.value());
}

Datum distribute(const Call& call, InBlock in_block) {
  Request request = request_for(JobKind::distribute, call.oid(0));
  const Datum type = call.datum(2);
  if (strcmp(DatumGetCString(pg_call([&] { return DirectFunctionCall1(enum_out, type); })),
             "hash") == 0) {
    request.column = call.text(1);
  } else if (!call.is_null(1)) {
    throw request.refusal(sqlstate::kInvalidParameter)
        .with_detail("Random distribution uses no column.")
        .with_hint("Give NULL as distribution_column, or leave out distribution_type.");
  }
  read_colocation(call, 3, request);
  read_shard_count(call, 4, request);
  return run(call, request, in_block);
}

}  // namespace

Request request_for(JobKind kind, Oid table) {
  Request request;
  request.kind = kind;
  request.table = table;
  request.role = GetUserId();
  request.default_shard_count = default_shard_count();
  request.require_slots = slots_are_required();
  request.search_path = namespace_search_path;
  return request;
}

Datum run_reshape(const Call& call, Request request) {
  return run(call, std::move(request), InBlock::never);
}

CLEAVE_FUNCTION(cleave_create_distributed_table) { return distribute(call, InBlock::in_any_block); }

CLEAVE_FUNCTION(cleave_create_distributed_table_concurrently) {
  return distribute(call, InBlock::never);
}

CLEAVE_FUNCTION(cleave_alter_distributed_table) {
  Request request = request_for(JobKind::alter, call.oid(0));
  if (!call.is_null(1)) request.column = call.text(1);
  read_shard_count(call, 2, request);
  if (!call.is_null(3)) read_colocation(call, 3, request);
  if (!call.is_null(4)) request.cascade = call.boolean(4);
  return run(call, request, InBlock::in_open_block);
}

CLEAVE_FUNCTION(cleave_undistribute_table) {
  Request request = request_for(JobKind::undistribute, call.oid(0));
  request.cascade = call.boolean(1);
  if (is_reference_table(request.table)) return run_reference_change(call, request);
  return run(call, request, InBlock::in_open_block);
}

CLEAVE_FUNCTION(cleave_split_shard) {
  const ShardId shard{call.int8(0)};
  Request request = request_for(JobKind::split, table_of_shard(shard));
  request.shards = {shard};
  request.parts = call.int4(1);
  if (!call.is_null(2)) {
    const std::vector<Datum> nodes = call.array(2);
    if (std::ssize(nodes) != request.parts) {
      throw request.refusal(sqlstate::kInvalidParameter)
          .with_detail("node_ids names {} nodes for {} parts.", nodes.size(), request.parts)
          .with_hint("Give one node for each part, or leave out node_ids.");
    }
    for (const Datum node : nodes) request.nodes.emplace_back(DatumGetInt32(node));
  }
  return run(call, request, InBlock::never);
}

CLEAVE_FUNCTION(cleave_move_shard) {
  const ShardId shard{call.int8(0)};
  Request request = request_for(JobKind::move, table_of_shard(shard));
  request.shards = {shard};
  request.nodes = {NodeId{call.int4(1)}};
  return run_reshape(call, request);
}

CLEAVE_FUNCTION(cleave_merge_shards) {
  const std::vector<Datum> shards = call.array(0);
  if (shards.empty() || shards.size() > kMaxShards) {
    throw Error(sqlstate::kInvalidParameter, "cannot merge {} shards", shards.size())
        .with_hint("Give from 2 to {} shards of one table.", kMaxShards);
  }
  Request request = request_for(JobKind::merge, table_of_shard(ShardId{DatumGetInt64(shards[0])}));
  for (const Datum shard : shards) request.shards.emplace_back(DatumGetInt64(shard));
  if (!call.is_null(1)) request.nodes.emplace_back(call.int4(1));
  return run(call, request, InBlock::never);
}

CLEAVE_FUNCTION(cleave_create_reference_table) {
  return run_reference_change(call, request_for(JobKind::distribute, call.oid(0)));
}

CLEAVE_FUNCTION(cleave_restore_reference_tables) {
  if (!is_cleaves_own_work()) adopt_reference_tables();
  return kVoid;
}

}  // namespace cleave::extension
