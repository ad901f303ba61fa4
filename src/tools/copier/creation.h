#pragma once

#include <vector>

#include "tools/copier/options.h"
#include "tools/copier/table.h"

namespace cleave::copier {

// Creates the target like the source, and distributes it, in the target's open transaction.
// Returns the statements that add its indexes and checks.
std::vector<Sql> create_target(Session& source, Session& target, const Table& table,
                               const Options& options);

// The statements that add the table's foreign keys to other tables of the task.
std::vector<Sql> foreign_keys_of(Session& source, const Table& table,
                                 const std::vector<Table>& all);

}  // namespace cleave::copier
