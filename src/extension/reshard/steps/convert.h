#pragma once

// Changes a table between plain and hash-partitioned in place. It keeps its OID, and so do its
// indexes, so everything that refers to it stays attached. The caller holds it exclusively.

#include "extension/reshard/record/plan.h"

namespace cleave::extension {

// Discards a plain table's storage, and leaves a partitioned table with no key and no partitions.
void give_up_storage(const PlannedTable& table);

// Sets or replaces the partition key, or removes it. The table has no partitions. An empty name
// gives it the random key.
void set_partition_key(Oid table, const std::optional<std::string>& column);

// Makes a partitioned table with no key a plain one with the storage of its target, which goes.
void take_over_storage(const PlannedTable& table);

}  // namespace cleave::extension
