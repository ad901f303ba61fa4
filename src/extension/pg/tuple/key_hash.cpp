#include "extension/pg/tuple/key_hash.h"

extern "C" {
#include "partitioning/partbounds.h"
}

namespace cleave::extension {

RowHash hash_of_key(FmgrInfo* function, Oid collation, std::optional<Datum> value) {
  Datum key = value.value_or(0);
  bool is_null = !value;
  return RowHash{compute_partition_hash_value(1, function, &collation, &key, &is_null)};
}

RowHash hash_of_key(Oid function, Oid collation, std::optional<Datum> value) {
  return pg_call([&] {
    FmgrInfo callable{};
    if (value) fmgr_info(function, &callable);
    return hash_of_key(&callable, collation, value);
  });
}

}  // namespace cleave::extension
