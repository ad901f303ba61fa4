#pragma once

#include "extension/query/route/placement.h"
#include "extension/query/route/route.h"

namespace cleave::extension {

// A distributed table's column, and how its values are hashed.
struct KeyColumn {
  int position;
  AttrNumber column;
  Oid family;
  Oid collation;
  // False on the inner side of a left join.
  bool preserved = true;
};

// The tables in one query level's FROM.
class Tables {
 public:
  // Empty unless each row of the result comes from the shards of one slice, and copies of
  // reference tables, and no policy applies.
  static std::optional<Tables> of(Query* query);

  // Positions in the range table.
  const std::vector<int>& positions() const { return positions_; }
  const std::vector<KeyColumn>& keys() const { return keys_; }
  const Placement& placement() const { return *placement_; }

  // The distribution column that the expression is, if any.
  const KeyColumn* key_of(Node* expression) const;
  // Whether values that the operator finds equal have the same hash.
  static bool is_equality(Oid comparison, Oid collation, const KeyColumn& key);

 private:
  // Sets of tables whose joined rows have the same hash.
  using Groups = std::vector<std::set<int>>;

  explicit Tables(Query* query) : query_(query) {}

  std::optional<Groups> add(Node* item, bool preserved);
  std::optional<Groups> add_table(int position, bool preserved);
  std::optional<Groups> add_left_join(const JoinExpr* join, bool preserved);
  std::optional<Groups> add_inner_join(const std::vector<Node*>& items, Node* condition,
                                       bool preserved);
  std::vector<std::pair<int, int>> links_in(Node* condition) const;

  Query* query_;
  std::vector<int> positions_;
  std::vector<KeyColumn> keys_;
  std::shared_ptr<const Placement> placement_;
};

// The expression in terms of tables' columns, not of joins'.
Node* without_join_columns(Query* query, Node* expression);
// The parts of a condition that AND connects.
std::vector<Node*> conjuncts_of(Node* condition);
// Null unless the expression is a column of the current query level.
const Var* as_column(Node* expression);

}  // namespace cleave::extension
