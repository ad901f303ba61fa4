#pragma once

#include "extension/pg/scope.h"
#include "extension/queue/batch.h"

struct Tuplestorestate;

namespace cleave::extension {

// Takes the rows of broken batches through a DDL statement, which cannot deliver them first.
// Meanwhile they are kept in the form in which a table stores them, so a change of an enum or a
// composite type does to them what it does to the table's rows. A batch that the statement cannot
// convert is marked as outdated: it can still be read, but not retried.
class BrokenRows {
 public:
  // Before the statement, with the lanes locked.
  BrokenRows(const std::vector<Lane>& lanes, const Node* statement);

  // After it.
  void put_back();

 private:
  struct Kept {
    Lane lane;
    BatchId id;
    // One for each column of the batch, with its type after the statement.
    TupleDesc columns = nullptr;
    int rows = 0;
    bool is_whole = false;
  };

  void keep(Kept& kept, const Node* statement);
  void put_back(const Kept& kept);

  std::vector<Kept> kept_;
  // Belongs to the transaction.
  Tuplestorestate* rows_ = nullptr;
};

}  // namespace cleave::extension
