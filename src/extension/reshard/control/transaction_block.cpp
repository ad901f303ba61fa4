#include "extension/reshard/control/transaction_block.h"

#include <utility>

#include "extension/pg/guard.h"

extern "C" {
#include "access/xact.h"
#include "tcop/pquery.h"
#include "tcop/utility.h"
}

namespace cleave::extension {
namespace {

ProcessUtility_hook_type next_hook = nullptr;
// The server does not tell an explicit block from the implicit one around several statements.
bool began = false;

void on_utility(PlannedStmt* plan, const char* text, bool read_only_tree,
                ProcessUtilityContext context, ParamListInfo parameters,
                QueryEnvironment* environment, DestReceiver* receiver,
                QueryCompletion* completion) {
  if (IsA(plan->utilityStmt, TransactionStmt)) {
    const auto* statement = castNode(TransactionStmt, plan->utilityStmt);
    const TransactionStmtKind kind = statement->kind;
    if (kind == TRANS_STMT_BEGIN || kind == TRANS_STMT_START) began = true;
    if (kind == TRANS_STMT_COMMIT || kind == TRANS_STMT_ROLLBACK || kind == TRANS_STMT_PREPARE) {
      began = statement->chain;
    }
  }
  (next_hook != nullptr ? next_hook : standard_ProcessUtility)(
      plan, text, read_only_tree, context, parameters, environment, receiver, completion);
}

}  // namespace

void watch_transaction_blocks() { next_hook = std::exchange(ProcessUtility_hook, on_utility); }

Block current_block() {
  if (GetTopTransactionIdIfAny() != InvalidTransactionId) return Block::open;
  if (!IsTransactionBlock()) {
    const CommandTag command = ActivePortal != nullptr ? ActivePortal->commandTag : CMDTAG_UNKNOWN;
    return command == CMDTAG_DO || command == CMDTAG_CALL ? Block::implicit : Block::none;
  }
  return began ? Block::open : Block::implicit;
}

}  // namespace cleave::extension
