// The functions that change the list of workers. The right to execute them is the only check.

#include "extension/pg/function.h"
#include "extension/upkeep/membership/changes.h"

namespace cleave::extension {

CLEAVE_FUNCTION(cleave_add_node) {
  return Int32GetDatum(
      add_node({{}, call.text(0), call.int4(1), DatumGetFloat4(call.datum(2))}).value());
}

CLEAVE_FUNCTION(cleave_remove_node) {
  remove_node(NodeId{call.int4(0)});
  return kVoid;
}

CLEAVE_FUNCTION(cleave_set_node_weight) {
  set_node_weight(NodeId{call.int4(0)}, DatumGetFloat4(call.datum(1)));
  return kVoid;
}

CLEAVE_FUNCTION(cleave_update_node) {
  update_node(NodeId{call.int4(0)}, call.text(1), call.int4(2),
              call.boolean(3) ? MissingShards::warn : MissingShards::refuse);
  return kVoid;
}

}  // namespace cleave::extension
