#pragma once

#include <string>
#include <vector>

#include "core/change/net_change.h"
#include "core/pq/connection.h"

namespace cleave::load {

// An ordinary table, with its columns in the order in which changes give their values.
struct TargetTable {
  struct Column {
    Identifier name;
    Sql type;
    bool in_key = false;
    Sql equals = sql("=");
  };

  QualifiedName name;
  // With no key among them, a row is known by all its values and may have twins.
  std::vector<Column> columns;
  // Otherwise it is addressed with ONLY, which spares the tables that inherit from it.
  bool partitioned = false;
  bool may_be_emptied = true;
};

// Applies one table's net changes, whose values are text, in the connection's open transaction:
// it deletes every old row and then copies in every new one, so rows may swap unique values.
void write_changes(pq::Connection& connection, pq::Waiter& waiter, const TargetTable& table,
                   const std::vector<change::NetChange>& changes);

// An array constant, which costs the server far less to parse and plan than as many constants.
Text array_of(const std::vector<std::string_view>& elements);

// Throws unless the table may be emptied.
void delete_all_rows(Session& session, const TargetTable& table);

}  // namespace cleave::load
