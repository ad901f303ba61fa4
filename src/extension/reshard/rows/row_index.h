#pragma once

// How a row is found again in a target: by the table's key or, without one, by a fingerprint of
// all its values.

#include "extension/pg/tuple/values.h"
#include "extension/reshard/record/plan.h"

extern "C" {
#include "utils/relcache.h"
}

namespace cleave::extension {

// The columns of the unique key that the table's changes are best followed by; none if it has none.
std::vector<std::string> choose_key(Oid table);

// Whether the WAL quotes all these columns of a changed row. No columns stand for the whole row.
bool logs_columns(Relation source, const std::vector<std::string>& key);

// The index that finds a target's rows. For a table without a key it is built at the first call,
// so that one which is only ever appended to never pays for it.
Oid lookup_index(const PlannedTable& table, const Target& target, Encoding encoding);
void drop_fingerprint_index(const Target& target);

// A row's values as a change::Tuple, which is equal for twins, and a hash of such a tuple.
std::string encode_row(const RowValues& row, TupleDesc columns, Encoding encoding);
std::int64_t fingerprint(std::string_view tuple);

}  // namespace cleave::extension
