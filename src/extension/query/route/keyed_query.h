#pragma once

// A statement on one table with local shards, whose WHERE equates the key with a parameter.

#include "extension/query/route/placement.h"

extern "C" {
#include "nodes/parsenodes.h"
}

namespace cleave::extension {

struct KeyedQuery {
  const Query* query;
  // Counted from one.
  int parameter;
  Oid parameter_type;
  Oid hash_function;
  Oid collation;

  // Empty unless the statement does the same when it names the key's shard in place of the table.
  static std::optional<KeyedQuery> of(const Query* query);

  const RangeTblEntry& table() const { return *linitial_node(RangeTblEntry, query->rtable); }
  // That statement, which still checks the privileges on the table. The shard must be locked.
  // Null if it uses the table's row type, or the shard has a trigger that the table lacks.
  Query* on_shard(Oid shard) const;
};

}  // namespace cleave::extension
