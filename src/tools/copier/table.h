#pragma once

#include <string>
#include <vector>

#include "core/base/session.h"
#include "tools/stream/columns.h"

namespace cleave::copier {

struct Column : stream::CatalogColumn {
  // Whether its binary form means the same on every server.
  bool portable;
  // What its type is made of, if that is a domain, an array, a range or a composite.
  std::string parts;
};

// A table of the task.
struct Table {
  QualifiedName source;
  QualifiedName target;
  // The source's columns that travel. Set by match_columns().
  std::vector<Column> columns{};
  bool binary = false;
  bool target_partitioned = false;

  std::vector<Identifier> column_names() const;
  // Differs when the names or types of the columns do.
  std::string signature() const;
  // The target, without the tables that inherit from it.
  Sql target_rows() const;
};

// For messages.
std::string shown(const QualifiedName& name);
Sql regclass(const QualifiedName& name);
bool exists(Session& session, const QualifiedName& name);

// Reads SOURCE or SOURCE=TARGET. The sessions must still have the user's search path.
Table resolve_table(Session& source, Session& target, const std::string& argument);

// Throws unless the two tables have the same columns, in any order, with the same types.
void match_columns(Session& source, Session& target, Table& table);

}  // namespace cleave::copier
