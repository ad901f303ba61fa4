#include "core/change/batch.h"

#include <algorithm>
#include <utility>

#include "core/change/net_change.h"

namespace cleave::change {
namespace {

// The containers' own memory for one row.
constexpr std::size_t kRowOverhead = 256;

Error broken_stream(std::string_view reason) {
  return Error(sqlstate::kProtocolViolation, "cannot merge a change").with_detail("{}", reason);
}

std::optional<Place> place(RelationId relation, const std::string& tuple) {
  if (relation == RelationId{}) return std::nullopt;
  return Place{relation, Tuple{tuple}};
}

}  // namespace

void ChangeBatch::add(const Description& description) {
  relations_[description.relation].key = description.key;
}

void ChangeBatch::add(const Insert& insert) {
  RelationState& state = state_of(insert.relation);
  Lineage* moved = std::exchange(just_deleted_, nullptr);
  if (state.key.empty()) {
    count(state, insert.row, +1);
  } else if (!insert.row.has_unchanged()) {
    attach(lineages_.emplace_back(), insert.relation, state, insert.row);
  } else if (moved != nullptr) {
    attach(*moved, insert.relation, state, insert.row);
  } else {
    throw broken_stream("An insert lacks a value and does not follow a delete.");
  }
}

void ChangeBatch::add(const Update& update) {
  RelationState& state = state_of(update.relation);
  just_deleted_ = nullptr;
  if (!state.key.empty()) {
    Lineage& lineage = detach(update.relation, state, update.old.value_or(update.row));
    attach(lineage, update.relation, state, update.row);
  } else if (update.old) {
    count(state, *update.old, -1);
    count(state, update.row, +1);
  } else {
    throw broken_stream("An update of a relation with no key lacks the old row.");
  }
}

void ChangeBatch::add(const Delete& erase) {
  RelationState& state = state_of(erase.relation);
  just_deleted_ = nullptr;
  if (state.key.empty()) {
    count(state, erase.old, -1);
  } else {
    just_deleted_ = &detach(erase.relation, state, erase.old);
  }
}

// Rows move only between relations that are emptied together, so a lineage goes whole.
void ChangeBatch::add(const Truncate& truncate) {
  just_deleted_ = nullptr;
  const std::set<RelationId> emptied(truncate.relations.begin(), truncate.relations.end());
  for (Lineage& lineage : lineages_) {
    const bool from_emptied = emptied.contains(lineage.first_relation);
    const bool into_emptied = emptied.contains(lineage.relation);
    if (!from_emptied && !into_emptied) continue;
    if (from_emptied != into_emptied && lineage.first_relation != RelationId{} &&
        lineage.relation != RelationId{}) {
      throw broken_stream(
          "A row has moved between two relations, and only one of them is truncated.");
    }
    lineage = {};
  }
  for (const RelationId relation : emptied) {
    relations_[relation].by_current_key.clear();
    relations_[relation].surplus.clear();
    emptied_.insert(relation);
    footprint_ += kRowOverhead;
  }
}

std::string ChangeBatch::take() {
  std::vector<NetChange> changes;
  for (const Lineage& lineage : lineages_) {
    const NetChange change{place(lineage.first_relation, lineage.first_key),
                           place(lineage.relation, lineage.row)};
    if (change.before || change.after) changes.push_back(change);
  }
  for (const auto& [relation, state] : relations_) {
    for (const auto& [row, surplus] : state.surplus) {
      const auto copies = static_cast<std::uint32_t>(std::abs(surplus));
      if (surplus < 0) changes.push_back({place(relation, row), std::nullopt, copies});
      if (surplus > 0) changes.push_back({std::nullopt, place(relation, row), copies});
    }
  }
  sort_for_applying(changes);
  NetChangeWriter writer({emptied_.begin(), emptied_.end()}, footprint_);
  for (const NetChange& change : changes) writer.add(change);

  for (auto& [relation, state] : relations_) state = {std::move(state.key), {}, {}};
  lineages_.clear();
  emptied_.clear();
  just_deleted_ = nullptr;
  footprint_ = 0;
  return std::move(writer).finish();
}

ChangeBatch::RelationState& ChangeBatch::state_of(RelationId relation) {
  const auto found = relations_.find(relation);
  if (found == relations_.end()) throw broken_stream("Its relation has not been described.");
  return found->second;
}

// The row with every value outside the key left out.
std::string ChangeBatch::key_of(const RelationState& state, Tuple row) {
  row.decode(values_);
  if (values_.size() != state.key.size())
    throw broken_stream("It has the wrong number of columns.");
  for (std::size_t column = 0; column < values_.size(); ++column) {
    if (!state.key[column]) values_[column] = {};
    if (values_[column].kind == Value::Kind::unchanged) throw broken_stream("Its key is missing.");
  }
  return Tuple::encode(values_);
}

// Takes the row that has this key out of its relation. It keeps its values, for attach().
ChangeBatch::Lineage& ChangeBatch::detach(RelationId relation, RelationState& state, Tuple old) {
  std::string key = key_of(state, old);
  if (auto known = state.by_current_key.extract(key)) {
    known.mapped()->relation = {};
    return *known.mapped();
  }
  footprint_ += kRowOverhead + key.size();
  return lineages_.emplace_back(Lineage{relation, std::move(key), {}, {}});
}

void ChangeBatch::attach(Lineage& lineage, RelationId relation, RelationState& state, Tuple row) {
  std::string key = key_of(state, row);
  const std::size_t earlier_size = lineage.row.size();
  if (earlier_size == 0) footprint_ += kRowOverhead + key.size();
  if (!state.by_current_key.emplace(std::move(key), &lineage).second) {
    throw broken_stream("Two rows have the same key.");
  }
  lineage.relation = relation;
  if (earlier_size != 0 && row.has_unchanged()) {
    lineage.row = row.completed_from(Tuple{lineage.row});
  } else {
    lineage.row = row.bytes();
  }
  // A string that shrinks may keep its memory.
  if (lineage.row.size() > earlier_size) footprint_ += lineage.row.size() - earlier_size;
}

void ChangeBatch::count(RelationState& state, Tuple row, int difference) {
  if (row.has_unchanged()) throw broken_stream("A row of a relation with no key lacks a value.");
  const auto [entry, is_new] = state.surplus.try_emplace(std::string{row.bytes()}, 0);
  entry->second += difference;
  // Twins take no memory, but they are work for the server and must fit `copies`.
  footprint_ += is_new ? kRowOverhead + row.bytes().size() : kRowOverhead / 4;
}

}  // namespace cleave::change
