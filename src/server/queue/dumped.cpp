#include "server/queue/dumped.h"

#include "base/sql.h"
#include "server/bridge/scope.h"
#include "server/catalog/relations.h"

extern "C" {
#include "catalog/namespace.h"
#include "executor/spi.h"
#include "executor/tstoreReceiver.h"
#include "funcapi.h"
#include "utils/lsyscache.h"
}

namespace cleave::server {

Oid table_of_dumped_batches() {
  return pg_call(
      [] { return get_relname_relid("dumped_batch", get_namespace_oid("cleave_internal", true)); });
}

Datum return_dumped_batches(const Call& call, const std::vector<Oid>& tables) {
  pg_call(InitMaterializedSRF, call.info(), 0);
  const auto* result = reinterpret_cast<ReturnSetInfo*>(call.info()->resultinfo);
  const Sql query = sql(
      R"(SELECT table_name::text, (SELECT rolname::text FROM pg_roles WHERE oid = inserted_by), format,
                search_path, columns,
                ARRAY(SELECT attname::text FROM generate_series(1, cardinality(columns), 3) part
                      LEFT JOIN pg_attribute ON (attrelid, attnum::text) = (table_name, columns[part]) AND NOT attisdropped
                      ORDER BY part),
                getdatabaseencoding()::text, rows, checksum, queued_at, error, body, drawn_shard::text
         FROM cleave_internal.batch WHERE table_name = ANY (ARRAY[{}]::oid[]) ORDER BY batch_id)",
      tables);
  const ActAs superuser = ActAs::superuser();
  pg_call([&] {
    SPIExecuteOptions options{};
    options.read_only = true;
    options.dest = CreateDestReceiver(DestTuplestore);
    SetTuplestoreDestReceiverParams(options.dest, result->setResult,
                                    result->econtext->ecxt_per_query_memory, /*detoast=*/false,
                                    nullptr, nullptr);
    SPI_connect();
    SPI_execute_extended(query.text().c_str(), &options);
    SPI_finish();
  });
  return kVoid;
}

bool would_disable_restore_of_batches(const Node* statement) {
  if (!IsA(statement, AlterTableStmt)) return false;
  const auto* command = castNode(AlterTableStmt, statement);
  if (list_length(command->cmds) != 1) return false;
  const AlterTableType action = linitial_node(AlterTableCmd, command->cmds)->subtype;
  return (action == AT_DisableTrigAll || action == AT_EnableTrigAll) &&
         find_own_relation(command->relation) == table_of_dumped_batches();
}

}  // namespace cleave::server
