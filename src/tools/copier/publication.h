#pragma once

// The task's publication. A slot passes over whatever was not published when it happened, and the
// server does not always say so.

#include "tools/copier/task.h"

namespace cleave::copier {

// Unless it exists.
void create_publication(const Task& task, Session& coordinator);

// Notes in the target how each table is published now. With `anew`, over what was noted before.
void record_publication(const Task& task, Session& coordinator, Session& target, bool anew);

// Throws unless each table has been published whole, with the same columns, ever since.
void check_publication(const Task& task, Session& coordinator, Session& target);

// For a table whose changes no longer fit its target.
Error altered(const QualifiedName& table, std::string_view how);

}  // namespace cleave::copier
