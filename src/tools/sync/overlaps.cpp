#include "tools/sync/overlaps.h"

#include <algorithm>
#include <unordered_set>

#include "tools/sync/key_list.h"

namespace cleave::sync {
namespace {

using change::Tuple;
using change::Value;
using Kind = Value::Kind;

// A waiting row is stored as a tuple of these.
enum Part : std::uint8_t { kPartition, kTransaction, kCovered, kSpared, kRow };

Tuple key_tuple_of(const Event& event) { return event.row ? *event.row : *event.old_key; }

}  // namespace

Overlaps::Overlaps(Session& session, const Target& target, std::vector<std::string> waiting,
                   bool trusting)
    : session_(session), target_(target), stored_(std::move(waiting)), trusting_(trusting) {
  std::vector<Value> values;
  for (const std::string& each : stored_) {
    const Tuple parts{each};
    const auto number = [&](Part part) { return std::stoll(std::string(parts.at(part).bytes)); };
    const Tuple row{parts.at(kRow).bytes};
    row.decode(values);
    if (values.size() != target.shape.columns.size()) {
      throw Error(sqlstate::kUndefinedColumn,
                  "the columns of {} have changed while a transaction was half loaded",
                  to_sql(target.shape.name).text())
          .with_hint("Undo the change until the next transaction is loaded.");
    }
    Holders& holders = keys_[key_of(row)];
    holders.partition = Partition{static_cast<Partition::Value>(number(kPartition))};
    holders.transaction = static_cast<std::uint32_t>(number(kTransaction));
    holders.covered = number(kCovered) != 0;
    holders.spared = number(kSpared) != 0;
    holders.rows.push_back(row);
    compared_.push_back(row);
    open_[holders.partition] = holders.transaction;
  }
}

std::vector<std::string> Overlaps::waiting() const {
  std::vector<std::string> all;
  for (const auto& [key, holders] : keys_) {
    if (holders.rows.size() < 2 && !holders.spared) continue;
    if (open_.at(holders.partition) != holders.transaction) continue;
    for (const Tuple row : holders.rows) {
      all.push_back(Tuple::encode({{Kind::text, std::to_string(holders.partition.value())},
                                   {Kind::text, std::to_string(holders.transaction)},
                                   {Kind::text, holders.covered ? "1" : "0"},
                                   {Kind::text, holders.spared ? "1" : "0"},
                                   {Kind::binary, row.bytes()}}));
    }
  }
  return all;
}

std::string Overlaps::key_of(Tuple tuple) const { return joined_key(target_.shape, tuple); }

void Overlaps::settle(std::span<Event> events, std::span<const Record* const> records) {
  watch(events, records);
  if (keys_.empty()) return;
  // A change of key is a delete and an insert with one position.
  std::unordered_set<std::uint64_t> left;
  for (const Event& event : events) {
    if (event.before && !event.row) left.insert(event.position.value());
  }
  for (std::size_t at = 0; at < events.size(); ++at) {
    Event& event = events[at];
    if (event.truncates) {
      for (auto& [key, holders] : keys_) holders = {};
    }
    if (!event.row && !event.old_key) continue;
    if (event.row && event.old_key) keys_.erase(key_of(*event.old_key));
    const auto found = keys_.find(key_of(key_tuple_of(event)));
    if (found == keys_.end()) continue;
    found->second.partition = records[at]->partition;
    follow(event, found->second,
           records[at]->marked || event.arrives || left.contains(event.position.value()));
  }
}

// An insert matters if its transaction goes on to change rows, or may do so in the next batch.
void Overlaps::watch(std::span<const Event> events, std::span<const Record* const> records) {
  std::unordered_set<std::uint32_t> changing;
  std::unordered_set<std::string> deleted;
  bool only_inserts = true;
  for (std::size_t at = 0; at < events.size(); ++at) {
    const Event& event = events[at];
    if (!event.tombstone) open_[records[at]->partition] = event.transaction;
    if (event.before) changing.insert(event.transaction);
    if (!event.row && event.old_key) deleted.insert(key_of(*event.old_key));
    only_inserts &= event.creates && event.transaction == events.front().transaction;
  }
  if (only_inserts && trusting_ && keys_.empty()) return;
  std::vector<Tuple> wanted;
  for (std::size_t at = 0; at < events.size(); ++at) {
    const Event& event = events[at];
    if (!event.creates || event.transaction == 0) continue;
    if (!changing.contains(event.transaction) && open_[records[at]->partition] != event.transaction)
      continue;
    const auto [found, is_new] = keys_.try_emplace(key_of(*event.row));
    if (is_new && (!trusting_ || deleted.contains(found->first))) wanted.push_back(*event.row);
  }
  if (!wanted.empty()) fetch(wanted);
  for (const Event& event : events) {
    if (keys_.empty()) break;
    if ((!event.row && !event.old_key) || !keys_.contains(key_of(key_tuple_of(event)))) continue;
    for (const auto& tuple : {event.before, event.row}) {
      if (tuple) compared_.push_back(*tuple);
    }
  }
}

void Overlaps::fetch(const std::vector<Tuple>& keys) {
  std::vector<Sql> outputs;
  for (const auto& column : target_.table.columns) outputs.push_back(sql("t.{}", column.name));
  const KeyList listed(target_, keys);
  std::vector<Value> values;
  for (const Row& row : session_.query(sql("SELECT {}, v.place FROM {}, {} WHERE {}", outputs,
                                           listed.table, listed.list, listed.match))) {
    const Tuple key = keys.at(row.get<std::size_t>(outputs.size()) - 1);
    values.clear();
    for (const auto& field : row.fields()) {
      const std::size_t at = values.size();
      if (at == outputs.size()) break;
      // The key stays as the messages spell it.
      values.push_back(target_.shape.columns[at].in_key ? key.at(at)
                       : field                          ? Value{Kind::text, *field}
                                                        : Value{});
    }
    keys_.at(key_of(key)).rows = {Tuple{fetched_.emplace_back(Tuple::encode(values))}};
    compared_.emplace_back(fetched_.back());
  }
}

void Overlaps::follow(Event& event, Holders& holders, bool moved) {
  std::vector<Tuple>& rows = holders.rows;
  if (std::exchange(holders.spared, false) && event.tombstone) {
    event = {};
    return;
  }
  if (std::exchange(holders.transaction, event.transaction) != event.transaction && !rows.empty()) {
    rows = {rows.back()};
  }
  if (rows.size() < 2) holders.covered = false;
  // With a deferrable key, the source logs whole rows.
  const bool whole = event.transaction != 0 && !(event.row && event.row->has_unchanged()) &&
                     std::ranges::none_of(rows, &Tuple::has_unchanged);
  if (whole && event.creates) {
    if (!moved && rows.size() == 1 && same(rows.front(), *event.row)) rows.clear();
    holders.covered |= !moved && !rows.empty();
  } else if (!whole || !remove(event, holders)) {
    rows.clear();
  }
  if (event.row) {
    rows.push_back(*event.row);
  } else if (!rows.empty()) {
    event = {.row = rows.back()};
    holders.spared = true;
  }
}

// Whether other rows stay.
bool Overlaps::remove(const Event& event, Holders& holders) {
  std::vector<Tuple>& rows = holders.rows;
  if (rows.size() < 2 || !event.before) return false;
  std::size_t at = rows.size() - 1;
  while (at > 0 && !same(rows[at], *event.before)) --at;
  // If it describes none, a change of key has been sent again, and has met its own row.
  if (holders.covered && !event.row && (at > 0 || !same(rows.front(), *event.before))) return false;
  rows.erase(rows.begin() + static_cast<std::ptrdiff_t>(at));
  return true;
}

bool Overlaps::same(Tuple one, Tuple other) {
  std::vector<Value> ones;
  std::vector<Value> others;
  one.decode(ones);
  other.decode(others);
  for (std::size_t at = 0; at < ones.size(); ++at) {
    if (ones[at] == others[at] || target_.shape.columns[at].in_key) continue;
    if (ones[at].bytes.empty() || others[at].bytes.empty() ||
        target_.comparisons[at].spelling == Spelling::bytes ||
        as_printed(at, ones[at].bytes) != as_printed(at, others[at].bytes)) {
      return false;
    }
  }
  return true;
}

// Not every type has equality. An empty value may be a filler that the type refuses.
std::string_view Overlaps::as_printed(std::size_t column, std::string_view value) {
  const auto [known, is_new] = printed_.try_emplace(column);
  if (is_new) {
    std::vector<std::string_view> values;
    for (const Tuple tuple : compared_) {
      const std::string_view text = tuple.at(column).bytes;
      if (!text.empty() && known->second.try_emplace(text).second) values.push_back(text);
    }
    for (const Row& row :
         session_.query(sql("SELECT place, spelled::{} FROM unnest({}::text[])"
                            " WITH ORDINALITY v (spelled, place)",
                            target_.shape.columns[column].type_name, load::array_of(values)))) {
      known->second[values.at(row.get<std::size_t>(0) - 1)] = row.get<std::string>(1);
    }
  }
  return known->second.at(value);
}

}  // namespace cleave::sync
