#pragma once

#include "extension/query/route/draft.h"

namespace cleave::extension {

// Rewrites what a query level computes in terms of the columns that workers return.
class Targets {
 public:
  // With `partial`, a group's rows are in several shards, and aggregates are combined here.
  Targets(Draft& draft, List* groups, bool aggregated, bool partial)
      : draft_(draft), groups_(groups), aggregated_(aggregated), partial_(partial) {}

  // The result means nothing once failed() is set.
  Node* rewrite(Node* expression);
  List* rewrite(List* targets);
  bool failed() const { return failed_; }

  // What workers group by, with the columns that a grouped primary key determines.
  List* groups() const { return groups_; }

 private:
  static Node* mutate(Node* node, Targets* self);
  Node* column_for(Node* node) { return reinterpret_cast<Node*>(draft_.column_for(node)); }
  Node* combine(Aggref* aggregate);
  Node* combine_by(Oid function, Aggref* part);
  Node* average(const Aggref* aggregate, Oid sum, Oid sum_of_sums);

  Draft& draft_;
  List* groups_;
  bool aggregated_;
  bool partial_;
  bool failed_ = false;
};

}  // namespace cleave::extension
