#include "stream/transcriber.h"

namespace cleave::stream {

std::optional<Lsn> Transcriber::take(std::string_view message, Lsn position) {
  const change::Message parsed = change::parse_message(message);
  if (const auto* commit = std::get_if<change::Commit>(&parsed)) {
    in_transaction_ = false;
    return commit->end;
  }
  if (std::holds_alternative<change::Begin>(parsed)) {
    writer_.begin(change::transaction_details(message));
    in_transaction_ = true;
  } else if (const auto* description = std::get_if<change::Description>(&parsed)) {
    tables_.insert_or_assign(description->relation, formats_.of(change::table_details(message)));
  } else {
    writer_.at(position);
    write(parsed);
  }
  return std::nullopt;
}

void Transcriber::write(const change::Message& message) {
  if (const auto* insert = std::get_if<change::Insert>(&message)) {
    insert->row.decode(row_);
    writer_.insert(table(insert->relation), row_);
  } else if (const auto* update = std::get_if<change::Update>(&message)) {
    std::optional<feed::RowValues> old;
    if (update->old) {
      update->old->decode(old_);
      old = old_;
    }
    update->row.decode(row_);
    writer_.update(table(update->relation), old, row_);
  } else if (const auto* removal = std::get_if<change::Delete>(&message)) {
    removal->old.decode(old_);
    writer_.remove(table(removal->relation), old_);
  } else if (const auto* truncate = std::get_if<change::Truncate>(&message);
             truncate && truncates_) {
    for (const RelationId relation : truncate->relations) writer_.truncate(table(relation));
  }
}

const feed::TableFormat& Transcriber::table(RelationId relation) const {
  const auto found = tables_.find(relation);
  if (found != tables_.end()) return found->second;
  throw Error(sqlstate::kProtocolViolation, "a change is to relation {}, which was not described",
              relation.value());
}

}  // namespace cleave::stream
