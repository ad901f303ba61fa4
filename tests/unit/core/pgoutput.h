#pragma once

// Writes what pgoutput sends, and shows merged batches as text.

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/ids.h"
#include "core/change/tuple.h"

namespace cleave::test::pgoutput {

// A row's values. These two stand for the kinds that have no bytes.
using Cells = std::vector<std::string>;
inline constexpr const char* kNull = "NULL";
inline constexpr const char* kUnchanged = "UNCHANGED";

std::string tuple(const Cells& cells);
Cells cells_of(change::Tuple tuple);

std::string begin();
std::string commit(std::uint64_t end);
std::string type();
// `identity` is the relation's relreplident.
std::string describe(RelationId relation, char identity, const std::vector<bool>& key);
std::string insert(RelationId relation, const Cells& row);
std::string update(RelationId relation, const Cells& row);
std::string update(RelationId relation, const Cells& old, const Cells& row);
std::string erase(RelationId relation, const Cells& old);
std::string truncate(const std::vector<RelationId>& relations);

// "empty 1" for a relation to empty, then "1(k,NULL) > 2(k,v) x3" for a change, "-" for no place.
std::vector<std::string> lines_of(std::string_view batch);

}  // namespace cleave::test::pgoutput
