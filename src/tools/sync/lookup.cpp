#include "tools/sync/lookup.h"

#include <algorithm>
#include <set>

#include "tools/format/decode/edit.h"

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
    if (shape_.columns[column].in_key)
      key.push_back(classes_.spelling_of(column, values[column].bytes));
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
    const Values values = values_of(event.row ? *event.row : *event.old_key);
    for (std::size_t column = 0; column < values.size(); ++column) {
      if (shape_.columns[column].in_key) continue;
      if (values[column].kind == (event.row ? Kind::binary : Kind::text))
        wanted_columns.insert(column);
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

// A delete that does not find the row it describes is a repeat, unless that row is there under
// another key.
void Lookup::require_no_other(const Values& doubtful, bool found) const {
  std::vector<Sql> same_key;
  std::vector<Sql> same_rest{sql("true")};
  std::string_view made_up;
  bool any_sure = false;
  for (std::size_t at = 0; at < doubtful.size(); ++at) {
    const TargetColumn& column = shape_.columns[at];
    if (doubtful[at].kind == Kind::null) continue;
    const Identifier name{column.name};
    const Sql value = typed(doubtful[at].bytes, column);
    // Not every type has equality.
    const Sql equal =
        column.in_key ? sql("{} = {}", name, value) : sql("{}::text = {}::text", name, value);
    if (column.in_key) same_key.push_back(equal);
    if (doubtful[at].kind == Kind::binary) {
      made_up = column.name;
    } else {
      same_rest.push_back(equal);
      any_sure |= column.in_key;
    }
  }
  const auto is_described = [&](const auto& row) {
    std::size_t part = 0;
    for (std::size_t at = 0; row.second && at < doubtful.size(); ++at) {
      const std::string_view bytes =
          shape_.columns[at].in_key ? row.first[part++] : (*row.second)[at].bytes;
      if (doubtful[at].kind == Kind::text && doubtful[at].bytes != bytes) return false;
    }
    return row.second.has_value();
  };
  if ((found || any_sure) && std::ranges::none_of(rows_, is_described) &&
      (emptied_ ||
       !target_.value<bool>(sql("SELECT EXISTS (SELECT FROM {} WHERE {} AND NOT ({}))", table(),
                                Sql::join(same_rest, " AND "), Sql::join(same_key, " AND "))))) {
    return;
  }
  throw Error(kUnreadable, "a delete does not give column \"{}\" of the key of {}", made_up,
              to_sql(shape_.name).text())
      .with_detail("Give the source table REPLICA IDENTITY FULL, or the target's primary key.");
}

// Whether a delete describes its row, and with no value that this one has.
bool Lookup::contradicts(const Values& row, const Values& described) const {
  bool any = false;
  for (std::size_t at = 0; at < row.size(); ++at) {
    if (shape_.columns[at].in_key || described[at].kind != Kind::text) continue;
    if (described[at] == row[at]) return false;
    any = true;
  }
  return any;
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
    Values key = values_of(*event.old_key);
    if (!earlier || contradicts(*earlier, key)) require_no_other(key, earlier.has_value());
    for (std::size_t at = 0; at < key.size(); ++at) {
      key[at] = shape_.columns[at].in_key ? Value{Kind::text, key[at].bytes} : Value{};
    }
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
    std::optional<std::string> text = format::decode::edited(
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
