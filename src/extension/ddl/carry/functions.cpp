// What the blueprints of workers' objects call, and cleave.refresh_workers().

#include "extension/catalog/scan.h"
#include "extension/cluster/mirror/expression.h"
#include "extension/cluster/sameness/conventions.h"
#include "extension/cluster/sameness/origin.h"
#include "extension/ddl/carry/refresh.h"
#include "extension/pg/result_set.h"
#include "extension/pg/scope.h"

extern "C" {
#include "tcop/utility.h"
}

namespace cleave::extension {
namespace {

Node* tree_of(const Call& call) {
  return static_cast<Node*>(pg_call(stringToNode, call.text(0).c_str()));
}

}  // namespace

CLEAVE_FUNCTION(cleave_exact_text) {
  Node* tree = tree_of(call);
  if (IsA(tree, List)) tree = nodes_of<Node>(castNode(List, tree)).at(call.int4(2));
  return text_datum(exact_text(tree, call.oid(1)).text());
}

CLEAVE_FUNCTION(cleave_exact_body) {
  const std::optional<Sql> body = exact_body(tree_of(call));
  return body ? text_datum(body->text()) : call.return_null();
}

CLEAVE_FUNCTION(cleave_needs_coordinator) { return BoolGetDatum(needs_coordinator(tree_of(call))); }

CLEAVE_FUNCTION(cleave_objects_in) {
  Rows rows;
  for (const Object object : objects_in(tree_of(call))) {
    rows.emplace_back(
        std::vector<Row::Field>{std::to_string(object.catalog), std::to_string(object.id)});
  }
  return return_rows(call, rows);
}

CLEAVE_FUNCTION(cleave_is_untouched_stock) {
  return BoolGetDatum(is_untouched_stock(call.oid(0), call.oid(1)));
}

CLEAVE_FUNCTION(cleave_set_as_anyone) {
  remote::set_as_anyone(call.text(0), call.text(1));
  return kVoid;
}

CLEAVE_FUNCTION(cleave_refresh_workers) {
  pg_call(PreventCommandIfReadOnly, "cleave.refresh_workers()");
  require_same_versions();
  refresh_copies();
  return kVoid;
}

}  // namespace cleave::extension
