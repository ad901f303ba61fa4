#pragma once

#include <map>
#include <set>

#include "core/load/loader.h"
#include "core/load/table_writer.h"
#include "tools/copier/postponed.h"
#include "tools/copier/sequences.h"
#include "tools/copier/task.h"

namespace cleave::copier {

// Applies one node's merged changes to the targets. It counts the rows that it leaves in each, by
// which a TRUNCATE can tell whether a table has any others.
class Applier final : public load::Loader {
 public:
  // The target has every change up to `stored`.
  Applier(const Task& task, NodeId node, Session& coordinator, pq::Connection& target,
          pq::Waiter& waiter, Lsn stored);

  void describe(RelationId relation, int number, load::TargetTable table);

  void load(const std::string& batch, std::optional<Lsn> position) override;
  bool settle(Deadline /*deadline*/) override { return true; }

  // How many rows of the table's target are known to be from this source.
  std::int64_t own_rows(int number);

  Lsn stored() const { return stored_; }
  // Between transactions: stores that no change up to the position concerns the targets, and
  // catches up with sequences, which also move without one.
  void pass(Lsn position);

 private:
  struct Target {
    int number;
    load::TargetTable table;
    // Whether it has no key, and a constraint that the middle of a transaction may violate.
    bool waits_for_commit;
  };

  const Target& target_of(RelationId relation) const;
  void truncate(RelationId relation);
  void commit(Lsn position);

  const Task& task_;
  NodeId node_;
  pq::Connection& target_;
  pq::Waiter& waiter_;
  Sequences sequences_;
  Postponed postponed_;
  std::map<RelationId, Target> targets_;
  // By table number: how many more rows the open transaction has left.
  std::map<int, std::int64_t> added_;
  bool in_transaction_ = false;
  Lsn stored_;
};

}  // namespace cleave::copier
