#include "extension/pg/function.h"

extern "C" {
#include "access/stratnum.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"
}

namespace cleave::extension {

// The type cache looks inside domains, arrays, ranges and composite types.
CLEAVE_FUNCTION(cleave_hash_equality) {
  const TypeCacheEntry* type =
      pg_call(lookup_type_cache, call.oid(0), TYPECACHE_HASH_EXTENDED_PROC);
  if (type->hash_extended_proc == InvalidOid) return call.return_null();
  return ObjectIdGetDatum(pg_call(get_opfamily_member, type->hash_opf, type->hash_opintype,
                                  type->hash_opintype, HTEqualStrategyNumber));
}

}  // namespace cleave::extension
