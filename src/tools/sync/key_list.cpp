#include "tools/sync/key_list.h"

namespace cleave::sync {

std::string joined_key(const Shape& shape, change::Tuple tuple) {
  std::string key;
  for (std::size_t column = 0; column < shape.columns.size(); ++column) {
    if (shape.columns[column].in_key) (key += tuple.at(column).bytes) += '\0';
  }
  return key;
}

KeyList::KeyList(const Target& target, std::span<const change::Tuple> keys)
    : table(sql("{} {} t", target.shape.partitioned ? Sql{} : sql("ONLY"), target.shape.name)) {
  std::vector<Sql> arrays;
  std::vector<Sql> names;
  std::vector<Sql> conditions;
  for (std::size_t at = 0; at < target.table.columns.size(); ++at) {
    const load::TargetTable::Column& column = target.table.columns[at];
    if (!column.in_key) continue;
    std::vector<std::string_view> values;
    values.reserve(keys.size());
    for (const change::Tuple key : keys) values.push_back(key.at(at).bytes);
    arrays.push_back(sql("{}::text[]", load::array_of(values)));
    names.push_back(sql("k{}", at));
    conditions.push_back(sql("t.{} {} v.k{}::{}", column.name, column.equals, at, column.type));
    // A constant, unlike the join, reaches the indexes of remote shards.
    const Spelling spelling = target.comparisons[at].spelling;
    if (spelling != Spelling::free)
      conditions.push_back(sql("t.{} = ANY ({})", column.name, load::array_of(values)));
  }
  list = sql("unnest({}) WITH ORDINALITY v ({}, place)", arrays, names);
  match = Sql::join(conditions, " AND ");
}

}  // namespace cleave::sync
