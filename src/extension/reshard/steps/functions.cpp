// What the driver calls through its connections. Only a superuser may.

#include "core/job/errors.h"
#include "core/job/record.h"
#include "extension/capture/hold/wal.h"
#include "extension/catalog/lookup.h"
#include "extension/catalog/scan.h"
#include "extension/catalog/versions.h"
#include "extension/cluster/transaction/transaction.h"
#include "extension/pg/function.h"
#include "extension/pg/names.h"
#include "extension/pg/process/fault_points.h"
#include "extension/pg/process/session.h"
#include "extension/pg/process/session_mark.h"
#include "extension/pg/result_set.h"
#include "extension/pg/scope.h"
#include "extension/pg/spi.h"
#include "extension/pg/version.h"
#include "extension/reshard/record/claims.h"
#include "extension/reshard/rows/apply.h"
#include "extension/reshard/rows/copy.h"
#include "extension/reshard/rows/digest.h"
#include "extension/reshard/rows/kept_snapshot.h"
#include "extension/reshard/rows/relay.h"
#include "extension/reshard/steps/cutover.h"
#include "extension/reshard/steps/disks.h"
#include "extension/reshard/steps/indexes.h"
#include "extension/reshard/steps/retired.h"
#include "extension/reshard/steps/scratch.h"

extern "C" {
#include "access/xlog.h"

#include "utils/pg_lsn.h"
#include "utils/snapmgr.h"
}

namespace cleave::extension {
namespace {

JobId job_of(const Call& call) { return JobId{call.int8(0)}; }

BlockRange blocks_from(const Call& call, int position) {
  return {static_cast<BlockNumber>(call.int8(position)),
          static_cast<BlockNumber>(call.int8(position + 1))};
}

struct InPlan {
  JobId job;
  std::shared_ptr<const Plan> plan;
  const PlannedTable* table;
};

InPlan find_in_plan(Oid relation) {
  if (const std::optional<JobId> job = job_using(relation)) {
    std::shared_ptr<const Plan> plan = plan_of(*job);
    if (const PlannedTable* table = table_with(*plan, relation))
      return {*job, std::move(plan), table};
  }
  throw Error(sqlstate::kWrongState, "no job reads or fills \"{}\"", relation_name(relation));
}

}  // namespace

CLEAVE_FUNCTION(cleave_begin_session) {
  require_coordinators_version();
  require_same_versions();
  configure_internal_session();
  mark_own_session();
  return kVoid;
}

CLEAVE_FUNCTION(cleave_prepare) {
  prepare_job(job_of(call));
  return kVoid;
}

CLEAVE_FUNCTION(cleave_create_targets) { return BoolGetDatum(create_targets(job_of(call))); }

CLEAVE_FUNCTION(cleave_wait_for_writers) {
  wait_for_writers(job_of(call));
  return kVoid;
}

CLEAVE_FUNCTION(cleave_keep_snapshot) { return text_datum(keep_snapshot(call.text(0))); }

CLEAVE_FUNCTION(cleave_export_kept_snapshot) {
  return text_datum(export_kept_snapshot(call.text(0), call.text(1)));
}

CLEAVE_FUNCTION(cleave_release_kept_snapshot) {
  release_kept_snapshot(call.text(0));
  return kVoid;
}

CLEAVE_FUNCTION(cleave_free_space) {
  return Int64GetDatum(static_cast<std::int64_t>(free_space_for(*plan_of(job_of(call)))));
}

CLEAVE_FUNCTION(cleave_copy_chunk) {
  const OpenRelation source(call.oid(0), AccessShareLock);
  if (file_number_of(source.get()) != call.oid(1)) {
    throw Error(sqlstate::kStartOver, "\"{}\" was truncated or rewritten during the copy",
                relation_name(call.oid(0)));
  }
  const BlockRange blocks = blocks_from(call, 2);
  const InPlan place = find_in_plan(call.oid(0));
  const std::int64_t rows = copy_blocks(*place.table, source.get(), blocks, GetActiveSnapshot());
  catalog_session().execute(sql("INSERT INTO cleave_internal.job_chunk VALUES ({}, {}, {}, {}, {})",
                                place.job, call.oid(0), blocks.first, blocks.count, rows));
  if (call.boolean(4)) {
    throw Error(sqlstate::kInjectedFault, "a chunk failed on purpose")
        .with_hint("Lower cleave.copy_fault_probability.");
  }
  reach_before_commit(job::FaultPoint::chunk_written);
  return Int64GetDatum(rows);
}

CLEAVE_FUNCTION(cleave_digest) {
  const OpenRelation relation(call.oid(0), AccessShareLock);
  const InPlan place = find_in_plan(call.oid(0));
  job::Focus focus{call.int4(3), {}, call.int4(5)};
  for (const Datum prefix : call.array(4)) focus.prefixes.emplace_back(DatumGetUInt64(prefix));
  Rows rows;
  for (const auto& [chunk, tally] :
       digest_blocks(*place.table, relation.get(), blocks_from(call, 1), focus,
                     workers_in(*place.plan).empty() ? Encoding::images : Encoding::portable)) {
    rows.push_back(
        Row({std::to_string(chunk.value()), std::to_string(tally.rows),
             std::to_string(tally.checksum), std::to_string(tally.shard.value()), tally.key}));
  }
  return return_rows(call, rows);
}

// Returns the number of rows, as far as it is known.
CLEAVE_FUNCTION(cleave_build_indexes) {
  const InPlan place = find_in_plan(call.oid(0));
  const PlannedTable& table = *place.table;
  // Each node's changes come in transactions of their own, which would race to build it.
  const bool needs_lookup =
      table.key_columns.empty() && std::ranges::any_of(table.sources, [&](const Source& source) {
        return source.node != table.sources.front().node;
      });
  for (const Target& target : table.targets) {
    if (target.relation != call.oid(0)) continue;
    build_indexes(table, target);
    if (needs_lookup) build_lookup_index(table, target);
  }
  return Float4GetDatum(describe(call.oid(0)).reltuples);
}

CLEAVE_FUNCTION(cleave_build_lookup_index) {
  const InPlan place = find_in_plan(call.oid(0));
  for (const Target& target : place.table->targets) {
    if (target.relation == call.oid(0)) build_lookup_index(*place.table, target);
  }
  return kVoid;
}

// Must come before anything else that the transaction does on the worker.
CLEAVE_FUNCTION(cleave_use_snapshot) {
  join(NodeId{call.int4(0)}, Access::read)
      .send(sql("SET TRANSACTION SNAPSHOT {}", Text{call.text(1)}))
      .wait();
  return kVoid;
}

CLEAVE_FUNCTION(cleave_apply) {
  const JobId job = job_of(call);
  const NodeId from{call.int4(1)};
  if (const std::shared_ptr<const Plan> plan = plan_of(job); workers_in(*plan).empty()) {
    apply_batch(*plan, call.bytes(2), Encoding::images);
  } else {
    relay_batch(job, from, call.bytes(2));
  }
  if (call.is_null(3)) return kVoid;
  job::Record(catalog_session(), job).store_position(from, Lsn{DatumGetLSN(call.datum(3))});
  reach_before_commit(job::FaultPoint::batch_written);
  return kVoid;
}

CLEAVE_FUNCTION(cleave_apply_here) {
  claim_to_apply(job_of(call), NodeId{call.int4(1)});
  apply_batch(*plan_of(job_of(call)), call.bytes(2), Encoding::portable);
  return kVoid;
}

CLEAVE_FUNCTION(cleave_await_batches) {
  claim_to_swap(job_of(call));
  return kVoid;
}

CLEAVE_FUNCTION(cleave_read_row) {
  claim_to_apply(job_of(call), NodeId{call.int4(1)});
  return text_datum(read_target_row(*plan_of(job_of(call)),
                                    {RelationId{call.oid(2)}, change::Tuple{call.bytes(3)}}));
}

CLEAVE_FUNCTION(cleave_flush_wal) {
  const Lsn end = end_of_wal();
  pg_call(XLogFlush, end.value());
  return LSNGetDatum(end.value());
}

CLEAVE_FUNCTION(cleave_rehearse_cutover) {
  rehearse_cutover(job_of(call));
  return kVoid;
}

CLEAVE_FUNCTION(cleave_lock_for_cutover) {
  const std::vector<Datum> first = call.array(2);
  const std::optional<Oid> contended =
      lock_for_cutover(job_of(call), Milliseconds{call.int4(1)}, {first.begin(), first.end()});
  return contended ? ObjectIdGetDatum(*contended) : call.return_null();
}

CLEAVE_FUNCTION(cleave_swap) {
  swap_for_job(job_of(call));
  reach_before_commit(job::FaultPoint::swap_written);
  return kVoid;
}

CLEAVE_FUNCTION(cleave_last_pause_ms) {
  return Float8GetDatum(std::chrono::duration<double, std::milli>(last_pause()).count());
}

CLEAVE_FUNCTION(cleave_drop_retired) {
  drop_retired_shards(job_of(call));
  return kVoid;
}

CLEAVE_FUNCTION(cleave_discard_scratch) { return BoolGetDatum(discard_scratch(job_of(call))); }

}  // namespace cleave::extension
