#pragma once

// The commit of a transaction that has written on one worker, which is then the one to decide.
//
// An error must mean that nothing was committed. So a wait that is interrupted, or loses its
// connection, goes on until the outcome is known, and while the transaction still runs here. If it
// cannot be known soon, the session ends.

#include <functional>

#include "extension/cluster/node/link.h"

namespace cleave::extension {

// Whether a commit is of any use to the caller without the worker's answer.
enum class Answer : std::uint8_t { needed, not_needed };

// `send` sends the request that commits. Returns if that has committed, and throws if it never
// will. From then on the transaction cannot fail: it ignores cancels, and an error ends the
// session.
Reply commit_in_one_phase(Link& link, Answer answer, const std::function<Reply()>& send);

// The first step after a transaction's end.
void end_one_phase();

// A step for each report of the server's. Keeps an end of the session from reading as a rollback.
void amend_last_words(ErrorData* report);

}  // namespace cleave::extension
