#include "sync/lookup.h"

#include <algorithm>
#include <set>

#include "format/decode/edit.h"

namespace cleave::sync {
namespace {

using change::Tuple;
using change::Value;
using Kind = Value::Kind;

std::vector<Value> values_of(Tuple tuple) {
  std::vector<Value> values;
  tuple.decode(values);
  return values;
}

Sql typed(std::string_view text, const TargetColumn& column) {
  return sql("{}::{}", Text{std::string(text)}, column.type_name);
}

}  // namespace

void Lookup::settle(std::span<Event> events) {
  if (std::ranges::none_of(events, &Event::needs_lookup)) return;
  fetch(events);
  for (Event& event : events) follow(event);
}

Lookup::Key Lookup::key_of(Tuple tuple) const {
  const Values values = values_of(tuple);
  Key key;
  for (std::size_t column = 0; column < values.size(); ++column) {
    if (shape_.columns[column].in_key) key.push_back(values[column].bytes);
  }
  return key;
}

Sql Lookup::table() const {
  return sql("{} {}", shape_.partitioned ? Sql{} : sql("ONLY"), shape_.name);
}

void Lookup::fetch(std::span<const Event> events) {
  std::set<Key> wanted_keys;
  std::set<std::size_t> wanted_columns;
  for (const Event& event : events) {
    if (!event.needs_lookup && !(event.row && event.row->has_unchanged())) continue;
    wanted_keys.insert(key_of(event.old_key ? *event.old_key : *event.row));
    const Values values = event.row ? values_of(*event.row) : Values{};
    for (std::size_t column = 0; column < values.size(); ++column) {
      if (values[column].kind == Kind::binary) wanted_columns.insert(column);
    }
  }
  const std::vector<Key> keys(wanted_keys.begin(), wanted_keys.end());
  std::vector<std::vector<Sql>> listed(keys.size());
  std::vector<Sql> conditions;
  for (const TargetColumn& column : shape_.columns) {
    if (!column.in_key) continue;
    const std::size_t part = listed.front().size();
    std::vector<Sql> all;
    for (std::size_t at = 0; at < keys.size(); ++at) {
      all.push_back(listed[at].emplace_back(typed(keys[at][part], column)));
    }
    // The list, unlike the join, reaches the indexes of remote shards.
    const Identifier name{column.name};
    conditions.push_back(sql("t.{} = v.column{} AND t.{} IN ({})", name, part + 2, name, all));
  }
  std::vector<Sql> list;
  for (std::size_t at = 0; at < keys.size(); ++at) list.push_back(sql("({}, {})", at, listed[at]));
  std::vector<Sql> outputs{sql("v.column1")};
  for (const std::size_t column : wanted_columns) {
    outputs.push_back(sql("t.{}", Identifier{shape_.columns[column].name}));
  }
  fetched_ = target_.query(sql("SELECT {} FROM {} t, (VALUES {}) v WHERE {}", outputs, table(),
                               list, Sql::join(conditions, " AND ")));
  for (const Row& row : fetched_) {
    const Key& key = keys.at(row.get<std::size_t>(0));
    Values& values = rows_[key].emplace(shape_.columns.size(), Value{Kind::unchanged, {}});
    auto field = row.fields().begin();
    for (const std::size_t column : wanted_columns) {
      values[column] = *++field ? Value{Kind::text, **field} : Value{};
    }
  }
}

// A delete that finds no row is a repeat, unless its row is there under the values it should have
// had.
void Lookup::require_no_other(Tuple doubtful) const {
  const Values values = values_of(doubtful);
  std::vector<Sql> conditions{sql("true")};
  std::vector<std::size_t> sure_parts;
  std::string_view made_up;
  std::size_t part = 0;
  for (std::size_t at = 0; at < values.size(); ++at) {
    const TargetColumn& column = shape_.columns[at];
    if (!column.in_key) continue;
    if (values[at].kind == Kind::binary) {
      made_up = column.name;
    } else {
      conditions.push_back(
          sql("{} = {}", Identifier{column.name}, typed(values[at].bytes, column)));
      sure_parts.push_back(part);
    }
    ++part;
  }
  const Key key = key_of(doubtful);
  const auto is_namesake = [&](const auto& row) {
    return row.second && std::ranges::all_of(sure_parts, [&](std::size_t each) {
             return row.first[each] == key[each];
           });
  };
  if (std::ranges::none_of(rows_, is_namesake) &&
      (emptied_ || !target_.value<bool>(sql("SELECT EXISTS (SELECT FROM {} WHERE {})", table(),
                                            Sql::join(conditions, " AND "))))) {
    return;
  }
  throw Error(kUnreadable, "a delete does not give column \"{}\" of the key of {}", made_up,
              to_sql(shape_.name).text())
      .with_detail("Give the source table REPLICA IDENTITY FULL, or the target's primary key.");
}

void Lookup::follow(Event& event) {
  if (event.truncates) {
    rows_.clear();
    emptied_ = true;
  }
  if (!event.old_key && !event.row) return;
  const std::optional<Values> earlier =
      std::exchange(rows_[key_of(event.old_key ? *event.old_key : *event.row)], std::nullopt);
  const bool unsettled = std::exchange(event.needs_lookup, false);
  if (!event.row) {
    if (!unsettled) return;
    if (!earlier) require_no_other(*event.old_key);
    Values key = values_of(*event.old_key);
    for (Value& value : key) value.kind = value.kind == Kind::binary ? Kind::text : value.kind;
    event.old_key = keep(key);
    return;
  }
  Values values = values_of(*event.row);
  for (std::size_t column = 0; column < values.size(); ++column) {
    Value& value = values[column];
    const Value before = earlier ? (*earlier)[column] : Value{};
    if (value.kind == Kind::unchanged && earlier) value = before;
    if (value.kind != Kind::binary) continue;
    if (value.bytes.empty()) {
      value = before;
      continue;
    }
    if (!earlier) {
      throw Error(kUnreadable, "an update changes a part of a document that {} does not have",
                  to_sql(shape_.name).text())
          .with_detail("Have the connector take a snapshot of the collection.");
    }
    std::optional<std::string> text = decode::edited(
        before.kind == Kind::text ? std::optional(before.bytes) : std::nullopt, value.bytes);
    value = text ? Value{Kind::text, texts_.emplace_back(*std::move(text))} : Value{};
  }
  rows_[key_of(*event.row)] = values;
  if (unsettled) event.row = keep(values);
}

Tuple Lookup::keep(const Values& values) {
  return Tuple{texts_.emplace_back(Tuple::encode(values))};
}

}  // namespace cleave::sync
