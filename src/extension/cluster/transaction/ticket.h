#pragma once

// The worker's half of a commit in one phase. Over another connection, the coordinator can keep a
// link from ever committing, and learn whether it has done so already.

#include <cstdint>

#include "core/base/sql.h"

namespace cleave::extension {

// A link needs this to commit. The number is never used again.
std::int64_t issue_ticket();

// Call for each request, with the coordinator's id of its transaction.
void note_transaction_of_link(std::uint64_t transaction);
// Call for each write. A short answer is kept, in case the connection is lost after the commit.
void keep_answer_of_link(std::string_view answer);

// A step before a commit. Ends a link's session if its ticket is revoked, or its coordinator has
// hung up.
void check_ticket();

// Revokes a ticket. Its first value is what became of the link's part of a coordinator's
// transaction: 'committed', 'aborted' or 'in progress'. The second is the last write's answer, in
// hexadecimal, or null. It fails if the worker does not remember the link.
Sql revocation_of(std::int64_t ticket, std::uint64_t transaction);

}  // namespace cleave::extension
