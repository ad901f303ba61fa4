#pragma once

// What a server says to a statement, and how two such answers differ.

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/pq/connection.h"

namespace cleave::test::differential {

struct Answer {
  // Empty on success.
  std::string state;
  std::string message;
  std::string tag;
  // Each one's name, type and type modifier.
  std::string columns;
  std::vector<std::string> rows;
  // How many rows it returned or wrote. Empty for a statement that does neither.
  std::optional<long> count;

  bool failed() const { return !state.empty(); }
};

// The names of types, whose object ids differ between databases.
using TypeNames = std::map<unsigned, std::string>;

TypeNames type_names(Session& session);
Answer ask(pq::Connection& connection, const std::string& statement, const TypeNames& names);

// Empty if there is no difference. Messages are not compared, because they may name a shard.
std::string difference(Answer expected, Answer actual, bool in_order);

}  // namespace cleave::test::differential
