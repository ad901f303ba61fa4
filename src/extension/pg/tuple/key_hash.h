#pragma once

#include "core/shard/layout.h"
#include "extension/pg/guard.h"

namespace cleave::extension {

// The hash by which a partitioned table places the value, given its type's extended hash function.
// May raise a server error.
RowHash hash_of_key(FmgrInfo* function, Oid collation, std::optional<Datum> value);

// For a single value. Throws.
RowHash hash_of_key(Oid function, Oid collation, std::optional<Datum> value);
// For those of an array's elements that are not null.
std::vector<RowHash> hashes_of_keys(Oid function, Oid collation, Datum array);

}  // namespace cleave::extension
