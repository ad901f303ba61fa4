#pragma once

#include "server/bridge/scope.h"

extern "C" {
#include "nodes/primnodes.h"
}

namespace cleave::server {

// Decides which expressions a worker evaluates exactly as the coordinator would: those made of
// immutable functions that are built in, or belong to the extension of a column's type.
// A part that does not depend on the row is evaluated here, once, and travels as a parameter.
class Shipping {
 public:
  // Makes the table's column types, which the worker has, available.
  void allow_types_of(Relation table);
  bool allows_type(Oid type) const;

  // The expression with parameters in place of such parts; null if it must stay here.
  // Only Vars of the current query level whose varno is in `rows` are the worker's.
  Node* ship(Node* expression, const Bitmapset* rows);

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
  bool allows_aggregate(const Aggref* aggregate) const;
  bool allows_object(Oid catalog, Oid object) const;

  std::set<Oid> types_;
  std::set<Oid> extensions_;
  List* parameters_ = NIL;
  const Bitmapset* rows_ = nullptr;
  bool hoists_constants_ = false;
  bool refused_ = false;
  bool is_conditional_ = false;
};

}  // namespace cleave::server
