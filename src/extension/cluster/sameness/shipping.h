#pragma once

#include "extension/pg/scope.h"

extern "C" {
#include "nodes/primnodes.h"
}

namespace cleave::extension {

// The one rule for what a worker evaluates: only what is sure to give the same result there.
//
// That is an expression of immutable functions which are built in, or are C functions of the
// extension of a column's type, and which the site has not changed. It looks up no OID, and uses
// only the text search configurations and the orders of types that the worker has too.
// A part that does not depend on the row is evaluated here, once, and travels as a parameter.
class Shipping {
 public:
  // Makes the table's column types, which the worker has, available.
  void allow_types_of(Relation table);
  bool allows_type(Oid type) const;

  // The expression with parameters in place of such parts; null if it must stay here. Its text,
  // written with only system names visible, means the same on the worker.
  // Only Vars of the current query level whose varno is in `rows` are the worker's.
  Node* ship(Node* expression, const Bitmapset* rows);

  // Whether a worker can be left to evaluate one of the table's own checks.
  static bool is_same_everywhere(Node* definition, Relation table);

  // Whether a built-in function gives another result on a worker, although it is marked immutable.
  static bool depends_on_server(Oid function);

  // Whether a worker gives the expression's value the same collation.
  static bool keeps_collation(Node* expression, const Bitmapset* rows);

  // From now on constant operands and values travel as parameters too.
  void hoist_constants() { hoists_constants_ = true; }
  // Returns its number.
  int add_parameter(Node* expression);
  // What $1, $2 and so on stand for.
  List* parameters() const { return parameters_; }

 private:
  static Node* rewrite(Node* node, Shipping* self);
  Node* hoist(Node* node);
  bool is_hoisted(Node* node) const;

  bool allows(Node* node) const;
  bool allows_kind(Node* node) const;
  bool allows_calls_of(Node* node) const;
  bool allows_function(Oid function) const;
  bool allows_configuration(Oid configuration) const;
  bool allows_aggregate(const Aggref* aggregate) const;
  bool allows_rows(const RowCompareExpr* comparison) const;
  bool allows_relabeling(const RelabelType* relabeling) const;
  bool allows_collation(Node* node, Oid collation) const;
  bool allows_object(Oid catalog, Oid object) const;
  bool compares_alike(Oid type) const;

  std::vector<Oid> tables_;
  std::set<Oid> types_;
  std::set<Oid> extensions_;
  List* parameters_ = NIL;
  const Bitmapset* rows_ = nullptr;
  bool hoists_constants_ = false;
  bool refused_ = false;
  bool is_conditional_ = false;
};

}  // namespace cleave::extension
