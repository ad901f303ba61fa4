#include "extension/cluster/serve/shard_access.h"

#include "extension/cluster/node/stored_row.h"
#include "extension/cluster/serve/operations.h"
#include "extension/cluster/serve/standby_reads.h"

extern "C" {
#include "catalog/namespace.h"
#include "nodes/makefuncs.h"
#include "utils/lsyscache.h"
}

namespace cleave::extension {
namespace {

using remote::get_place;
using remote::Operation;
using remote::put;

Oid lock_shard(Exchange& exchange) {
  const char* schema = exchange.in.text().data();
  const char* name = exchange.in.text().data();
  const Operation operation = exchange.header.operation;
  const LOCKMODE lock = operation == Operation::read   ? AccessShareLock
                        : operation == Operation::lock ? RowShareLock
                                                       : RowExclusiveLock;
  return pg_call([&] {
    return RangeVarGetRelid(makeRangeVar(pstrdup(schema), pstrdup(name), -1), lock, false);
  });
}

}  // namespace

ShardAccess::ShardAccess(Exchange& exchange)
    : exchange_(exchange),
      in_(exchange.in),
      out_(exchange.out),
      shard_(lock_shard(exchange), NoLock),
      caller_(exchange.act_as_caller()),
      codec_(shard_->rd_att),
      values_(shard_->rd_att->natts),
      state_(pg_call(CreateExecutorState)),
      slot_(pg_call(table_slot_create, shard_.get(), &state_->es_tupleTable)) {
  require_as_standby_knows_it(exchange, shard_->rd_id, NewColumns::refused);
  info_.type = T_ResultRelInfo;
  pg_call(InitResultRelInfo, &info_, shard_.get(), 0, nullptr, 0);
}

void ShardAccess::close() {
  pg_call([&] {
    ExecCloseIndices(&info_);
    ExecResetTupleTable(state_->es_tupleTable, false);
    FreeExecutorState(state_);
  });
}

// The heap takes an invalid block number for a request to grow.
ItemPointerData ShardAccess::read_stored_place() {
  const ItemPointerData place = get_place(in_);
  if (!ItemPointerIsValid(&place)) throw Error(sqlstate::kInternal, "a row to change has no place");
  return place;
}

Oid ShardAccess::read_index() {
  const std::string_view name = in_.text();
  const Oid index = pg_call(get_relname_relid, name.data(), shard_->rd_rel->relnamespace);
  if (index == InvalidOid)
    throw Error(sqlstate::kUndefinedObject, "index \"{}\" does not exist", name);
  return index;
}

void ShardAccess::write_outcome(TM_Result result, const TM_FailureData& failure) {
  put(out_, result);
  put(out_, failure.ctid);
  put(out_, failure.traversed);
  put(out_, result == TM_SelfModified && failure.cmax == exchange_.writes_as());
}

void serve_row_operation(Exchange& exchange) {
  static const std::map<Operation, void (ShardAccess::*)()> kOperations{
      {Operation::insert, &ShardAccess::insert},
      {Operation::insert_unless_conflict, &ShardAccess::insert_unless_conflict},
      {Operation::update, &ShardAccess::update},
      {Operation::erase, &ShardAccess::erase},
      {Operation::lock, &ShardAccess::lock},
      {Operation::read, &ShardAccess::read},
      {Operation::probe, &ShardAccess::probe},
      {Operation::recheck, &ShardAccess::recheck}};
  ShardAccess access(exchange);
  (access.*kOperations.at(exchange.header.operation))();
  access.close();
}

}  // namespace cleave::extension
