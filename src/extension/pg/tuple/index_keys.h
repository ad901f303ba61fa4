#pragma once

#include "extension/pg/guard.h"

extern "C" {
#include "access/skey.h"
#include "utils/relcache.h"
}

namespace cleave::extension {

// For a B-tree: a scan key for each key column, which lacks only its value, and the values' types.
std::vector<ScanKeyData> equality_keys(Relation index);
std::vector<Oid> key_types(Relation index);

}  // namespace cleave::extension
