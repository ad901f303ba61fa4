#include "extension/pg/spi.h"

#include "extension/pg/scope.h"

extern "C" {
#include "access/xact.h"
#include "executor/spi.h"
#include "parser/parser.h"
#include "tcop/utility.h"
#include "utils/snapmgr.h"
}

namespace cleave::extension {

Rows spi_rows() {
  Rows rows;
  const SPITupleTable* table = SPI_tuptable;
  for (std::uint64_t row = 0; table != nullptr && row < table->numvals; ++row) {
    std::vector<Row::Field> fields(table->tupdesc->natts);
    for (int column = 0; column < table->tupdesc->natts; ++column) {
      const char* text = pg_call(SPI_getvalue, table->vals[row], table->tupdesc, column + 1);
      if (text != nullptr) fields[column] = text;
    }
    rows.emplace_back(std::move(fields));
  }
  return rows;
}

namespace {

class CatalogSession final : public Session {
 public:
  Rows query(const Sql& statement) override {
    const ActAs superuser = ActAs::superuser();
    // Compiling a catalog query would take far longer than running it.
    set_locally("jit", "off");
    set_locally("max_parallel_workers_per_gather", "0");
    set_locally("standard_conforming_strings", "on");
    set_locally("quote_all_identifiers", "off");
    set_locally("transform_null_equals", "off");
    set_locally("array_nulls", "on");
    pg_call([&] {
      SPI_connect();
      PushActiveSnapshot(GetLatestSnapshot());
      SPIPlanPtr plan = SPI_prepare(statement.text().c_str(), 0, nullptr);
      const int status = SPI_execute_snapshot(plan, nullptr, nullptr, GetActiveSnapshot(),
                                              InvalidSnapshot, false, true, 0);
      if (status < 0) elog(ERROR, "catalog query failed: %s", SPI_result_code_string(status));
      PopActiveSnapshot();
    });
    Rows rows = spi_rows();
    pg_call(SPI_finish);
    return rows;
  }
};

}  // namespace

Session& catalog_session() {
  static CatalogSession session;
  return session;
}

void run_ddl(const Sql& statement, const std::function<void(Node*)>& adjust) {
  const Arena arena;
  const AllocateIn in_arena(arena);
  const char* text = statement.text().c_str();
  Node* tree =
      pg_call([&] { return linitial_node(RawStmt, raw_parser(text, RAW_PARSE_DEFAULT))->stmt; });
  if (adjust) adjust(tree);
  pg_call([&] {
    PlannedStmt* planned = makeNode(PlannedStmt);
    planned->commandType = CMD_UTILITY;
    planned->utilityStmt = tree;
    planned->stmt_location = -1;
    // Event triggers do not fire for a subcommand.
    standard_ProcessUtility(planned, text, false, PROCESS_UTILITY_SUBCOMMAND, nullptr, nullptr,
                            None_Receiver, nullptr);
    CommandCounterIncrement();
  });
}

}  // namespace cleave::extension
