#pragma once

// Each throws, with the remedy, before any row moves.

#include "copier/table.h"

namespace cleave::copier {

// That every row can be read.
void check_readable(Session& source, const Table& table);
// That its changes can be published without making the application's writes fail.
void check_followable(Session& source, const Table& table);
// Whether the role may turn triggers off. Throws if it may not and a target has some.
bool check_triggers(Session& target, const std::vector<Table>& tables);

}  // namespace cleave::copier
