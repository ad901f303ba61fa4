#pragma once

// The plan node "Remote Query": one level of a statement, which workers run whole, once per slice.
//
// Before the server plans a statement, such a level's FROM and WHERE give way to a range table
// entry that stands for the workers' rows. The tables stay in the range table, so the server locks
// them, checks privileges, and drops the plan when they change. Shards are picked at execution.

#include "core/base/sql.h"
#include "extension/pg/scope.h"
#include "extension/pg/steps.h"

extern "C" {
#include "nodes/extensible.h"
}

namespace cleave::extension {

// Its setting and its plan nodes.
void register_routing();

PlannedStmt* route_query(Planning planning);
void add_route_path(const Paths& paths);

struct Route {
  enum class Keys : std::uint8_t { all, one, array };
  enum class Effect : std::uint8_t { reads, locks, writes };

  // Has a zero byte for the shard of each of `tables`.
  std::string text;
  std::vector<Oid> tables;
  // Those whose copies it reads.
  std::vector<Oid> reference_tables;

  Keys keys = Keys::all;
  // Which parameter, counted from zero, holds the key or keys, and how they are hashed.
  std::uint16_t key_parameter = 0;
  Oid hash_function = InvalidOid;
  Oid hash_collation = InvalidOid;

  Effect effect = Effect::reads;
  // Whether it writes without looking at any row, as an INSERT without ON CONFLICT does.
  bool is_blind = false;
  // Whether it is a whole statement, with a small result, of which nothing here can fail.
  bool self_contained = false;
  // An estimate for the planner.
  std::uint64_t rows = 1;

  // A plan holds only the server's nodes.
  Const* pack() const;
  static Route unpack(const Node* packed);
};

// A plan's custom_private is the packed route, and its custom_exprs are the parameters.
const CustomScanMethods* remote_query_methods();

}  // namespace cleave::extension
