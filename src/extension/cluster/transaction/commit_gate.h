#pragma once

#include "extension/pg/guard.h"

namespace cleave::extension {

// A relation. While it is locked in share mode, no transaction that has used a worker is in the
// middle of its commit. A statement that commits by itself on one worker is not held up.
Oid commit_gate();
void pass_commit_gate();

}  // namespace cleave::extension
