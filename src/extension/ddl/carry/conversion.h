#pragma once

// How ALTER COLUMN … TYPE computes a column's new values.

#include "extension/cluster/mirror/object.h"

struct AlterTableCmd;

namespace cleave::extension {

// A USING expression in a form that means the same for each shard: the table's whole row becomes a
// row of its columns, and tableoid a constant. `text` is the statement's, for errors.
Node* analyze_using(Oid table, const Node* raw, const char* text);

// Workers evaluate the conversion if it gives the same values there, and the coordinator otherwise.
struct Conversion {
  // Before the statement runs. Sends the values that it computes for the stubs among `relations`.
  Conversion(Oid table, const std::vector<Oid>& relations, const AlterTableCmd* action,
             const char* source);

  // The USING clause for a worker's shards, or nothing.
  Sql clause;
  bool is_computed_here = false;
  bool reads_whole_row = false;
  // What that clause needs there.
  std::vector<Object> uses;
  std::set<std::string> columns;
};

}  // namespace cleave::extension
