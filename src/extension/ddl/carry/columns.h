#pragma once

// What ALTER TABLE does to the values of existing rows, which the catalog does not tell afterwards.

#include "extension/cluster/mirror/replica.h"
#include "extension/ddl/carry/conversion.h"

struct AlterTableStmt;

namespace cleave::extension {

class ColumnChanges {
 public:
  ColumnChanges() = default;
  // Before the statement runs, with the table locked. It also changes the other `relations`.
  ColumnChanges(const AlterTableStmt* command, Oid table, const std::vector<Oid>& relations,
                const char* source);

  bool empty() const { return retyped_.empty() && added_.empty() && regenerated_.empty(); }
  // The functions, operators and types in USING clauses.
  const std::vector<Object>& uses() const { return uses_; }
  // The facets of columns that the statement drops and a USING clause reads. apply() drops them.
  std::set<std::string> still_needed() const;

  // After the statement has run here: retypes and adds the columns, and gives them their values.
  void apply(Oid table, const std::vector<Replica>& copies) const;

 private:
  struct Addition {
    // Whether the statement goes on to change the default, so that only `raw_default` has it.
    bool default_changes;
    Node* raw_default;
  };

  void retype(Oid table, const std::vector<Replica>& copies) const;
  void add(Oid table, const std::vector<Replica>& copies) const;
  void regenerate(Oid table, const std::vector<Replica>& copies) const;

  std::map<std::string, Conversion> retyped_;
  std::set<std::string> read_and_dropped_;
  std::map<std::string, Addition> added_;
  // Generated columns with a new expression.
  std::set<std::string> regenerated_;
  std::vector<Object> uses_;
};

}  // namespace cleave::extension
