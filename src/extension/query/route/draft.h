#pragma once

#include "extension/cluster/sameness/shipping.h"
#include "extension/pg/tuple/codec.h"
#include "extension/query/route/tables.h"

namespace cleave::extension {

// The workers' part of one query level, while it is being written. The level is unchanged until
// install(), so a draft can be dropped at any point.
class Draft {
 public:
  Draft(Query* query, Tables tables);

  Route route;

  const Tables& tables() const { return tables_; }
  // Whether WHERE gives the whole primary key of the only table.
  bool finds_one_row() const { return finds_one_row_; }
  // Whether WHERE narrows the shards in a way that only the server's own pruning follows.
  bool misses_pruning() const { return misses_pruning_; }

  // These are empty for what a worker would not evaluate exactly as the coordinator does.
  std::optional<Sql> expression(Node* node);
  // The same for a value that is sorted, grouped or returned, whose collation matters.
  std::optional<Sql> result(Node* node);
  // The right side of SET, without the casts that the assignment implies.
  std::optional<Sql> assigned(Node* node);
  std::optional<Sql> from_list();
  std::optional<Sql> where_clause(Node* condition);

  // Evaluates the expression on the coordinator, exactly once.
  Sql parameter(Node* node);
  // Sends the query to the shard of the parameter that was added last.
  void route_by_last_parameter(const KeyColumn& key, Oid type, Route::Keys keys);

  // The coordinator's column for an expression that workers return. May raise a server error.
  Var* column_for(Node* node);
  const List* columns() const { return columns_; }
  std::optional<Sql> column_list();

  // Makes the level a SELECT from the rows of `text`.
  void install(const Sql& text, List* targets, Node* condition);

  // Whether a range table entry stands for such rows. Its values_lists are then the packed route
  // and the parameters, which the planner prepares as it does any expression.
  static bool is_installed(const RangeTblEntry* entry);

 private:
  void find_key();
  bool try_key(Node* comparison, Oid operation, Oid collation, Node* column, Node* value);
  std::optional<Sql> deparse(Node* shipped, bool shows_casts) const;
  std::optional<Sql> from_item(Node* item);

  Query* query_;
  Tables tables_;
  PortableFormats formats_{PortableFormats::Forms::text_too};
  Shipping shipping_;
  Bitmapset* rows_ = nullptr;
  List* names_ = NIL;
  List* columns_ = NIL;
  bool finds_one_row_ = false;
  bool misses_pruning_ = false;
};

// How a table is written in the workers' query. A distributed one becomes a shard at execution.
Sql table_reference(const Query* query, int position, Route& route);

// Whether the targets only hand on columns, which cannot fail.
bool only_passes_columns(const List* targets);

}  // namespace cleave::extension
