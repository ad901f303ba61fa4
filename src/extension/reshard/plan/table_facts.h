#pragma once

#include "extension/reshard/record/plan.h"

namespace cleave::extension {

// Fills in the key, the definition and the storage settings, as they are now.
void read_table_facts(PlannedTable& table);

// Changes whenever the table changes in a way that its targets would have to follow.
std::string definition_of(Oid table);

// Options in the form of pg_class.reloptions; empty for NULL.
std::optional<Datum> options_datum(const std::vector<std::string>& options);

}  // namespace cleave::extension
