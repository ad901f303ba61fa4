#pragma once

// How ALTER COLUMN … TYPE computes a column's new values.

#include "server/mirror/object.h"

struct AlterTableCmd;

namespace cleave::server {

// A USING expression in a form that means the same for each shard: the table's whole row becomes a
// row of its columns, and tableoid a constant. `text` is the statement's, for errors.
Node* analyze_using(Oid table, const Node* raw, const char* text);

// What a worker needs in order to compute the same values.
struct Conversion {
  // Before the statement runs. Throws if a worker could compute others.
  Conversion(Oid table, const AlterTableCmd* action, const char* source);

  // The USING clause, or nothing.
  Sql clause;
  std::vector<Object> uses;
  std::set<std::string> columns;
  // The session's settings on which the values may depend.
  std::set<std::string> settings;
};

}  // namespace cleave::server
