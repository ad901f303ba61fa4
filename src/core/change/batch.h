#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "core/change/message.h"

namespace cleave::change {

// Merges a stream of changes into one net change per row.
//
// A row is followed through its updates by the exact bytes of its key, which a change always
// quotes as they are stored. Whether two different spellings are equal keys never comes up.
// Rows with no key are counted instead.
class ChangeBatch {
 public:
  // Descriptions outlast take().
  void add(const Description& description);
  // An insert with unchanged values is the second half of a move between relations: it continues
  // the row that the change before it deleted, and must be in the same batch.
  void add(const Insert& insert);
  void add(const Update& update);
  void add(const Delete& erase);
  void add(const Truncate& truncate);

  bool empty() const { return footprint_ == 0; }
  // Roughly the memory that the batch holds, and never less than its encoded size.
  std::size_t footprint() const { return footprint_; }

  // Returns the batch in NetChangeWriter's encoding, and starts a new one.
  std::string take();

 private:
  // One row's history. A relation of zero means that the row did not, or does not, exist.
  struct Lineage {
    RelationId first_relation;
    std::string first_key;
    RelationId relation;
    std::string row;
  };

  struct RelationState {
    std::vector<bool> key;
    std::unordered_map<std::string, Lineage*> by_current_key;
    // Without a key: how many more, or fewer, rows have these values.
    std::unordered_map<std::string, std::int64_t> surplus;
  };

  RelationState& state_of(RelationId relation);
  std::string key_of(const RelationState& state, Tuple row);
  Lineage& detach(RelationId relation, RelationState& state, Tuple old);
  void attach(Lineage& lineage, RelationId relation, RelationState& state, Tuple row);
  void count(RelationState& state, Tuple row, int difference);

  std::map<RelationId, RelationState> relations_;
  std::deque<Lineage> lineages_;
  std::set<RelationId> emptied_;
  Lineage* just_deleted_ = nullptr;
  std::size_t footprint_ = 0;
  std::vector<Value> values_;
};

}  // namespace cleave::change
