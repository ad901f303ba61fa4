#include "extension/reshard/control/transaction_block.h"

#include <utility>

#include "extension/pg/guard.h"
#include "extension/pg/statement.h"

extern "C" {
#include "access/xact.h"
#include "tcop/pquery.h"
#include "tcop/utility.h"
}

namespace cleave::extension {
namespace {

// The server does not tell an explicit block from the implicit one around several statements.
bool began = false;

}  // namespace

void note_transaction_block(Statement& statement) {
  if (IsA(statement.tree<Node>(), TransactionStmt)) {
    const auto* command = statement.tree<TransactionStmt>();
    const TransactionStmtKind kind = command->kind;
    if (kind == TRANS_STMT_BEGIN || kind == TRANS_STMT_START) began = true;
    if (kind == TRANS_STMT_COMMIT || kind == TRANS_STMT_ROLLBACK || kind == TRANS_STMT_PREPARE) {
      began = command->chain;
    }
  }
  statement.run();
}

Block current_block() {
  if (GetTopTransactionIdIfAny() != InvalidTransactionId) return Block::open;
  if (!IsTransactionBlock()) {
    const CommandTag command = ActivePortal != nullptr ? ActivePortal->commandTag : CMDTAG_UNKNOWN;
    return command == CMDTAG_DO || command == CMDTAG_CALL ? Block::implicit : Block::none;
  }
  return began ? Block::open : Block::implicit;
}

}  // namespace cleave::extension
