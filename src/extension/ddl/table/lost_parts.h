#pragma once

// A cascade, or a change of a type, can reach a distributed table that no statement names. It must
// not take away a shard, or change where the rows belong.

#include "extension/pg/statement.h"
#include "extension/pg/steps.h"

namespace cleave::extension {

// Watches one statement.
class LostParts {
 public:
  LostParts();
  LostParts(const LostParts&) = delete;
  LostParts& operator=(const LostParts&) = delete;
  ~LostParts();

  // Throws if the statement has dropped a shard and left its table, or has changed the attributes
  // of a type in a distribution column.
  void require_none() const;

  void note(Oid relation, int column, bool dropped);

 private:
  LostParts* outer_;
  // By table, the name of one of its dropped shards.
  std::map<Oid, std::string> shards_;
  std::set<Oid> reshaped_types_;
};

// The server drops a partitioned table along with its key column, where a plain table loses only
// the column. So a table whose distribution column is about to go by CASCADE is made plain first.
void undistribute_before_cascade(const Node* statement);

void note_lost_part(const ObjectEvent& event);

}  // namespace cleave::extension
