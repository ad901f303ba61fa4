#pragma once

#include <limits>
#include <string>
#include <vector>

#include "core/base/sql.h"

namespace cleave::test {

// A file of tests/cases/tables, whose README gives the format.
struct TableCase {
  std::string table = "t";
  std::string key = "id";
  bool one_node_only = false;
  // Major versions of PostgreSQL.
  int since = 0;
  int until = std::numeric_limits<int>::max();
  Sql setup;
  std::vector<Sql> during;
  std::vector<Sql> after;

  static std::vector<std::string> names();
  static TableCase read(const std::string& name);
};

}  // namespace cleave::test
