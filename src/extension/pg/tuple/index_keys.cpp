#include "extension/pg/tuple/index_keys.h"

extern "C" {
#include "access/stratnum.h"
#include "catalog/pg_type.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
}

namespace cleave::extension {

std::vector<ScanKeyData> equality_keys(Relation index) {
  std::vector<ScanKeyData> keys(IndexRelationGetNumberOfKeyAttributes(index));
  pg_call([&] {
    for (std::size_t at = 0; at < keys.size(); ++at) {
      const Oid type = index->rd_opcintype[at];
      const Oid equals =
          get_opfamily_member(index->rd_opfamily[at], type, type, BTEqualStrategyNumber);
      ScanKeyEntryInitialize(&keys[at], 0, static_cast<AttrNumber>(at + 1), BTEqualStrategyNumber,
                             InvalidOid, index->rd_indcollation[at], get_opcode(equals), 0);
    }
  });
  return keys;
}

// An index stores some types as others, such as name as cstring.
std::vector<Oid> key_types(Relation index) {
  std::vector<Oid> types(IndexRelationGetNumberOfKeyAttributes(index));
  for (std::size_t at = 0; at < types.size(); ++at) {
    const Oid stored = TupleDescAttr(index->rd_att, at)->atttypid;
    types[at] = stored == CSTRINGOID ? index->rd_opcintype[at] : stored;
  }
  return types;
}

}  // namespace cleave::extension
