#pragma once

#include "core/base/ids.h"
#include "extension/pg/guard.h"

namespace cleave::extension {

// What a shard calls its copy of a table, index or constraint: "orders_pkey" becomes
// "orders_pkey_100001". Different names stay different when they are shortened to fit.
std::string name_in_shard(const std::string& name, ShardId shard);

// The shard's copy of an index of its table; InvalidOid until it is built.
Oid index_in_shard(Oid index, ShardId shard);

// New shard ids for a table, skipping those whose names are taken.
class ShardIds {
 public:
  ShardIds(Oid table, std::size_t expected);

  ShardId next();

 private:
  bool is_free(ShardId id) const;

  Oid schema_;
  // Of the table and its indexes.
  std::vector<std::string> names_;
  std::size_t expected_;
  // The next one is last.
  std::vector<ShardId> drawn_;
};

}  // namespace cleave::extension
