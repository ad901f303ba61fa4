#include "extension/query/route/route.h"

#include "extension/cluster/node/protocol.h"
#include "extension/pg/function.h"

extern "C" {
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
}

namespace cleave::extension {

Const* Route::pack() const {
  std::string bytes;
  const auto add = [&](auto... fields) { (remote::put(bytes, fields), ...); };
  add(keys, key_parameter, hash_function, hash_collation, effect, is_blind, self_contained, rows);
  for (const std::vector<Oid>* list : {&tables, &reference_tables}) {
    add(static_cast<std::uint16_t>(list->size()));
    for (const Oid table : *list) add(table);
  }
  return pg_call(makeConst, BYTEAOID, -1, InvalidOid, -1, text_datum(bytes + text), false, false);
}

Route Route::unpack(const Node* packed) {
  const auto* bytes = reinterpret_cast<const varlena*>(castNode(Const, packed)->constvalue);
  ByteReader in({VARDATA(bytes), VARSIZE(bytes) - VARHDRSZ});
  const auto take = [&]<class... Field>(Field&... fields) {
    ((fields = remote::get<Field>(in)), ...);
  };
  Route route;
  take(route.keys, route.key_parameter, route.hash_function, route.hash_collation, route.effect,
       route.is_blind, route.self_contained, route.rows);
  for (std::vector<Oid>* list : {&route.tables, &route.reference_tables}) {
    list->resize(remote::get<std::uint16_t>(in));
    for (Oid& table : *list) take(table);
  }
  route.text = in.rest();
  return route;
}

}  // namespace cleave::extension
