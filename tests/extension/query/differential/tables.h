#pragma once

// What the generator knows of the tables. It reads that from the plain database, so no rule has to
// say what its statement changes.

#include <optional>
#include <string>
#include <vector>

#include "core/base/session.h"
#include "extension/query/differential/types.h"

namespace cleave::test::differential {

struct Column {
  std::string name;
  const Type* type;
  // Neither generated, nor `id` or `k`, which only rules that keep them unique may set.
  bool writable;
};

struct KnownRow {
  int id;
  std::optional<std::string> key;
};

struct Table {
  std::string name;
  // How often it is chosen.
  int weight;
  // The columns of its primary key, if it has one.
  std::string unique;
  std::vector<Column> columns{};
  std::vector<KnownRow> rows{};
};

class Tables {
 public:
  Tables();

  // Once the schema exists, as the superuser.
  void attach(Session& plain);
  // A role that may read only some columns is told of only those.
  void read_columns();
  void read_rows();
  bool ext_on_path() const { return ext_on_path_; }

  const std::vector<Table>& all() const { return tables_; }

 private:
  Table& named(const std::string& name);

  std::vector<Table> tables_;
  Session* plain_ = nullptr;
  bool ext_on_path_ = false;
};

}  // namespace cleave::test::differential
