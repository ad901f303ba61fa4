#include "extension/catalog/lookup.h"
#include "extension/cluster/request/command.h"
#include "extension/pg/function.h"
#include "extension/pg/names.h"

namespace cleave::extension {

// NULL while the node cannot be reached, so that the views stay readable.
CLEAVE_FUNCTION(cleave_remote_size) {
  struct Unreachable : std::set<NodeId> {};
  auto& unreachable = Transaction::part<Unreachable>();
  const std::optional<NodeId> node = node_of_stub(call.oid(0));
  if (!node || !relation_exists(call.oid(0)) || unreachable.contains(*node)) {
    return call.return_null();
  }
  try {
    const auto size = NodeSession(*node, Access::read)
                          .row(sql("SELECT pg_total_relation_size(to_regclass({}))",
                                   Text{to_sql(qualified_name(call.oid(0))).text()}))
                          .maybe<std::int64_t>(0);
    return size ? Int64GetDatum(*size) : call.return_null();
  } catch (const Error& error) {
    if (!error.state().in_class_of(sqlstate::kCannotConnect)) throw;
    unreachable.insert(*node);
    return call.return_null();
  }
}

}  // namespace cleave::extension
