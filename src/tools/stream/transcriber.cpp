#include "tools/stream/transcriber.h"

#include <algorithm>

#include "tools/stream/slots.h"

namespace cleave::stream {
namespace {

using Kind = change::Value::Kind;

bool has_unchanged(const std::vector<change::Value>& row) {
  return std::ranges::find(row, Kind::unchanged, &change::Value::kind) != row.end();
}

}  // namespace

void Transcriber::take(std::string_view message, Lsn position) {
  const change::Message parsed = change::parse_message(message);
  position_ = position;
  writer_.at(position);
  if (const auto* insertion = std::get_if<change::Insert>(&parsed)) {
    insert(*insertion);
  } else if (const auto* change = std::get_if<change::Update>(&parsed)) {
    update(*change);
  } else if (const auto* removal = std::get_if<change::Delete>(&parsed)) {
    remove(*removal);
  } else if (const auto* commit = std::get_if<change::Commit>(&parsed)) {
    commit_ = commit->end;
  } else if (std::holds_alternative<change::Begin>(parsed)) {
    const change::TransactionDetails transaction = change::transaction_details(message);
    writer_.begin(transaction);
    large_values_.begin(transaction.xid);
    in_transaction_ = true;
  } else if (const auto* description = std::get_if<change::Description>(&parsed)) {
    describe(description->relation, message);
  } else if (const auto* truncation = std::get_if<change::Truncate>(&parsed)) {
    for (const RelationId relation : truncation->relations) truncate(relation);
  }
}

std::optional<Lsn> Transcriber::finish() {
  if (!deferred_.empty()) {
    if (!deferred_.begin()->second.write_next(writer_)) deferred_.erase(deferred_.begin());
    return std::nullopt;
  }
  in_transaction_ = false;
  return std::exchange(commit_, std::nullopt);
}

void Transcriber::interrupt() {
  in_transaction_ = false;
  commit_.reset();
  deferred_.clear();
}

void Transcriber::describe(RelationId relation, std::string_view description) {
  Relation& known = relations_[relation];
  if (deferred_.contains(relation) && known.description == description) return;
  // A table is altered only while its key holds.
  write_deferred(relation);
  known.description = description;
  known.table.reset();
}

void Transcriber::insert(const change::Insert& change) {
  const PublishedTable& target = table(change.relation);
  change.row.decode(row_);
  // An update that has taken the row into the row filter. If the row is no longer there, a later
  // event removes it, and until then it is an update with a placeholder, as any other.
  if (has_unchanged(row_) && !large_values_.fill(target, row_)) {
    return writer_.update_in_place(target.format, row_);
  }
  if (target.deferrable) return deferred(change.relation).add(row_, position_);
  writer_.insert(target.format, row_);
}

void Transcriber::update(const change::Update& change) {
  const PublishedTable& target = table(change.relation);
  change.row.decode(row_);
  if (!change.old) return writer_.update_in_place(target.format, row_);
  require_whole_identity(target);
  change.old->decode(old_);
  for (std::size_t column = 0; column < std::min(row_.size(), old_.size()); ++column) {
    if (row_[column].kind == Kind::unchanged && old_[column].kind == Kind::text) {
      row_[column] = old_[column];
    }
  }
  if (target.deferrable) {
    deferred(change.relation).remove(old_, position_);
    return deferred(change.relation).add(row_, position_);
  }
  const auto changed = [&](std::size_t column) { return old_.at(column) != row_.at(column); };
  if (has_unchanged(row_) && std::ranges::any_of(target.format.key(), changed)) {
    large_values_.fill_if_untouched(target, row_);
  }
  writer_.update(target.format, old_, row_);
}

void Transcriber::remove(const change::Delete& change) {
  const PublishedTable& target = table(change.relation);
  require_whole_identity(target);
  change.old.decode(old_);
  if (target.deferrable) return deferred(change.relation).remove(old_, position_);
  writer_.remove(target.format, old_);
}

void Transcriber::truncate(RelationId relation) {
  write_deferred(relation);
  if (source_.format.truncates) writer_.truncate(table(relation).format);
}

void Transcriber::write_deferred(RelationId relation) {
  if (!deferred_.contains(relation)) return;
  while (deferred_.at(relation).write_next(writer_)) continue;
  deferred_.erase(relation);
  writer_.at(position_);
}

void Transcriber::require_whole_identity(const PublishedTable& table) const {
  if (!table.partial_identity) return;
  throw Error(kChangesLost, "a change to {} at {} does not say which row it is to", table.label(),
              position_.text())
      .with_detail("A column of the table's key is generated, and so is not published.")
      .with_hint("Give the table REPLICA IDENTITY FULL. {}", start_over_hint(source_.slot));
}

const PublishedTable& Transcriber::table(RelationId relation) {
  const auto found = relations_.find(relation);
  if (found == relations_.end()) {
    throw Error(sqlstate::kProtocolViolation, "a change is to relation {}, which was not described",
                relation.value());
  }
  Relation& known = found->second;
  if (!known.table) known.table.emplace(formats_.of(change::table_details(known.description)));
  return *known.table;
}

NetChanges& Transcriber::deferred(RelationId relation) {
  return deferred_.try_emplace(relation, table(relation).format).first->second;
}

}  // namespace cleave::stream
