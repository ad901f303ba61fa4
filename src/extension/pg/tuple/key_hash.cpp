#include "extension/pg/tuple/key_hash.h"

extern "C" {
#include "partitioning/partbounds.h"
#include "utils/array.h"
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

std::vector<RowHash> hashes_of_keys(Oid function, Oid collation, Datum array) {
  ArrayIterator elements =
      pg_call([&] { return array_create_iterator(DatumGetArrayTypeP(array), 0, nullptr); });
  std::vector<RowHash> hashes;
  Datum element = 0;
  for (bool is_null = false; array_iterate(elements, &element, &is_null);) {
    if (!is_null) hashes.push_back(hash_of_key(function, collation, element));
  }
  return hashes;
}

}  // namespace cleave::extension
