#pragma once

#include <span>

#include "tools/sync/targets.h"

namespace cleave::sync {

// The same bytes for keys that are spelled alike.
std::string joined_key(const Shape& shape, change::Tuple tuple);

// For queries about the rows with some keys.
struct KeyList {
  KeyList(const Target& target, std::span<const change::Tuple> keys);

  // The table as `t`, and the list as `v`, where `place` counts from 1.
  Sql table;
  Sql list;
  Sql match;
};

}  // namespace cleave::sync
