#pragma once

// What a database holds, in forms that two databases, or two moments, can be compared by.

#include <string>

#include "core/base/session.h"

namespace cleave::test {

// As text_of(), whatever the order of the rows.
std::string sorted_text_of(Session& session, const Sql& statement);

// What pg_dump writes for the schema.
std::string schema_of(const std::string& conninfo);

// The database's relations, types, publications and slots, and the server's roles, one a line.
// Anything that a job leaves behind shows as a difference.
std::string objects_in(Session& session);

// Slots, publications, roles and scratch tables of jobs, one a line. Empty while no job runs.
std::string leftovers_in(Session& session);

// Throws unless each heap and B-tree is sound, each row is indexed and in its own partition.
// Needs amcheck.
void check_storage(Session& session);

// The sorted rows, or the SQLSTATE.
std::string outcome_of(Session& session, const Sql& statement);

}  // namespace cleave::test
