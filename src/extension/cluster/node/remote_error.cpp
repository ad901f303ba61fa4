#include "extension/cluster/node/remote_error.h"

#include <libpq-fe.h>

extern "C" {
#include "access/xact.h"
#include "access/xlog.h"
#include "storage/predicate.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
}

namespace cleave::extension {
namespace {

std::uint64_t undefined_objects = 0;

// Another's commit may have condemned this serializable transaction while it waited on a worker.
// The server says so only when asked about a user's table, and any will do.
void fail_if_not_serializable() {
  if (!IsolationIsSerializable() || !FirstSnapshotSet || !pg_call(IsTransactionState)) return;
  FormData_pg_class form{};
  form.relkind = RELKIND_RELATION;
  form.relpersistence = RELPERSISTENCE_PERMANENT;
  RelationData table{};
  table.rd_id = FirstNormalObjectId;
  table.rd_rel = &form;
  pg_call(CheckForSerializableConflictOutNeeded, &table, pg_call(GetTransactionSnapshot));
}

}  // namespace

std::uint64_t undefined_objects_on_workers() { return undefined_objects; }

Error standby_is_behind(std::string_view finding) {
  return Error(
             sqlstate::kSerializationFailure,
             "could not serialize access, because a table has changed since the standby's snapshot")
      .with_detail("On a worker, {}.", finding)
      .with_hint("Retry the transaction once the standby has caught up.");
}

void raise_remote_error(const ClusterNode& node, const pg_result* result) {
  const auto field = [&](int name) { return PQresultErrorField(result, name); };
  const char* state = field(PG_DIAG_SQLSTATE);
  const char* severity = field(PG_DIAG_SEVERITY_NONLOCALIZED);
  // The end of the worker's session is not the end of this one.
  if (state == nullptr || severity == nullptr || strcmp(severity, "ERROR") != 0) {
    const char* cause = field(PG_DIAG_MESSAGE_PRIMARY);
    throw Error(sqlstate::kConnectionFailure, "lost the connection to {}", node.title())
        .with_detail("{}", cause != nullptr ? cause : PQresultErrorMessage(result));
  }
  if (SqlState{state} == sqlstate::kUndefinedObject) ++undefined_objects;
  // The request was valid by the standby's catalog, so a shard has moved or DDL has run since.
  if (SqlState{state}.in_class_of(sqlstate::kUndefinedTable) &&
      SqlState{state} != sqlstate::kInsufficientPrivilege && pg_call(RecoveryInProgress)) {
    throw standby_is_behind(field(PG_DIAG_MESSAGE_PRIMARY));
  }
  const int code = MAKE_SQLSTATE(state[0], state[1], state[2], state[3], state[4]);
  // Whoever has read that a key is absent must not be told that it is there.
  if (code == ERRCODE_UNIQUE_VIOLATION) fail_if_not_serializable();
  std::string context = "on " + node.title();
  ErrorData report{};
  report.elevel = ERROR;
  report.filename = __FILE__;
  report.lineno = __LINE__;
  report.funcname = __func__;
  report.sqlerrcode = code;
  report.message = field(PG_DIAG_MESSAGE_PRIMARY);
  report.detail = field(PG_DIAG_MESSAGE_DETAIL);
  report.hint = field(PG_DIAG_MESSAGE_HINT);
  report.context = context.data();
  report.schema_name = field(PG_DIAG_SCHEMA_NAME);
  report.table_name = field(PG_DIAG_TABLE_NAME);
  report.column_name = field(PG_DIAG_COLUMN_NAME);
  report.datatype_name = field(PG_DIAG_DATATYPE_NAME);
  report.constraint_name = field(PG_DIAG_CONSTRAINT_NAME);
  pg_call(ThrowErrorData, &report);
  pg_unreachable();
}

}  // namespace cleave::extension
