#pragma once

// A new type for a column makes the server build its indexes anew. It marks the table's own as
// before, but forgets which of a partition's was clustered on or was its replica identity.

#include "extension/pg/statement.h"

namespace cleave::extension {

class IndexRoles {
 public:
  // Before the command runs, with the relation locked.
  IndexRoles(const AlterTableStmt* command, Oid relation);

  // Afterwards.
  void restore() const;

 private:
  struct Role {
    Oid table;
    Oid shard;
    std::string index;
    bool is_identity;
  };

  std::vector<Role> roles_;
};

}  // namespace cleave::extension
