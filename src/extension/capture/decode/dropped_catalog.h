#pragma once

// A slot may still have changes to decode from before DROP EXTENSION cleave. Its historic snapshot
// then shows cleave's catalog tables, but their files are gone, and reading them would fail on
// every attempt, for good.

#include "extension/pg/guard.h"

extern "C" {
#include "utils/relcache.h"
}

namespace cleave::extension {

// Whether the catalog that the historic snapshot shows has been dropped since.
bool catalog_dropped_since();

// The table of a relation that has the form of a shard: a hash partition whose name ends in a
// shard's id. This is all that is left to go by once the catalog is gone.
std::optional<Oid> table_of_apparent_shard(Relation relation);

}  // namespace cleave::extension
