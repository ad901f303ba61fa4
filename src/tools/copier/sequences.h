#pragma once

#include <set>
#include <vector>

#include "tools/copier/table.h"

namespace cleave::copier {

// A query for the sequences that feed the table's columns: `attname`, `attidentity`, `atttypid`,
// `sequence` and the columns of pg_sequence.
Sql sequences_of(const QualifiedName& table);

// Throws unless the role may read how far the table's sequences are.
void check_sequences_readable(Session& source, const Table& table);

// Moves each sequence that feeds a column of the target past that column's values.
void advance_past_values(Session& target, const Table& table);

// Keeps the targets' sequences from handing out what the source's have. None is ever set back.
class Sequences {
 public:
  Sequences(Session& source, Session& target, const std::vector<Table>& tables);

  // Those of the tables with these numbers, or of all.
  void keep_ahead(const std::set<int>& tables);
  void keep_ahead();

 private:
  struct Pair {
    int table;
    // A query for the source's last value and whether that was handed out.
    Sql reading;
    QualifiedName target;
    bool rising;
    // The reading that the target was last brought up to.
    std::vector<Row::Field> passed{};
  };

  void advance(const std::vector<Pair*>& pairs);

  Session& source_;
  Session& target_;
  std::vector<Pair> pairs_;
};

}  // namespace cleave::copier
