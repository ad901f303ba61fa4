// pg_dump is known by its opening statements, because its application name can be overridden:
//
//   SELECT set_config('search_path', '', false); SET synchronize_seqscans TO off;
//   BEGIN; SET TRANSACTION ISOLATION LEVEL …; and in a parallel worker SET TRANSACTION SNAPSHOT …
//
// It hides warnings, so whatever would spoil the dump is an error. That is raised only once rows
// are read, which a dump of the schema never does.

#include "extension/upkeep/backup/dump.h"

#include "extension/catalog/scan.h"
#include "extension/pg/spi.h"
#include "extension/pg/statement.h"
#include "extension/queue/queued_rows.h"

extern "C" {
#include "access/xact.h"
#include "catalog/namespace.h"
#include "tcop/utility.h"
#include "utils/guc.h"
#include "utils/snapmgr.h"
}

namespace cleave::extension {
namespace {

enum class DumpStage : std::uint8_t { none, set_up, begun, reading };

bool exact_dump = true;
DumpStage dump_stage = DumpStage::none;

void follow_setting(const VariableSetStmt* command, bool had_snapshot) {
  const std::string_view name = command->name != nullptr ? command->name : "";
  if (name == "synchronize_seqscans" && *namespace_search_path == '\0' && exact_dump &&
      !IsTransactionBlock() && extension_installed()) {
    let_queue_drain();
    dump_stage = DumpStage::set_up;
  } else if (name == "TRANSACTION" && dump_stage == DumpStage::set_up && !had_snapshot) {
    dump_stage = DumpStage::begun;
  } else if (name == "TRANSACTION SNAPSHOT" && dump_stage == DumpStage::begun) {
    dump_stage = DumpStage::reading;
    const std::string snapshot = strVal(&linitial_node(A_Const, command->args)->val);
    note_imported_snapshot(snapshot);
  }
}

}  // namespace

void define_dump_setting() {
  pg_call(DefineCustomBoolVariable, "cleave.exact_dump", "Makes pg_dump include the insert queue.",
          nullptr, &exact_dump, exact_dump, PGC_USERSET, 0, nullptr, nullptr, nullptr);
}

void follow_dump(Statement& statement) {
  const Node* tree = statement.tree<Node>();
  if (dump_stage == DumpStage::reading && (IsA(tree, CopyStmt) || IsA(tree, DeclareCursorStmt))) {
    const DumpStatement complete = with_queued_rows({statement.planned, statement.text});
    statement.planned = complete.planned;
    statement.text = complete.text;
  }
  const bool sets = statement.is_top_level() && IsA(tree, VariableSetStmt);
  const bool had_snapshot = FirstSnapshotSet;
  statement.run();
  if (sets) follow_setting(castNode(VariableSetStmt, tree), had_snapshot);
}

PlannedStmt* follow_dump_planning(Planning planning) {
  if (dump_stage == DumpStage::begun) dump_stage = DumpStage::reading;
  if (dump_stage == DumpStage::reading && planning.text != nullptr) {
    pg_entry([&] { follow_dump_query(planning.text); });
  }
  return planning.run();
}

void end_dump() {
  if (dump_stage < DumpStage::begun) return;
  dump_stage = DumpStage::none;
  forget_queue_of_dump();
}

}  // namespace cleave::extension
