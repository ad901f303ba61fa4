#include "tools/sync/batch.h"

namespace cleave::sync {

std::string cause_of(const Error& error) {
  return error.message() + (error.detail().empty() ? "" : ": " + error.detail()) +
         (error.hint().empty() ? "" : "\n" + error.hint());
}

bool blames_the_message(const Error& error) {
  return !error.state().in_class_of(sqlstate::kConnectionFailure) &&
         !error.state().in_class_of(SqlState{"28000"});
}

void Batch::add(const Entry& original) {
  Entry& entry = entries_.emplace_back(original);
  for (auto* text : {&entry.record.key, &entry.record.value, &entry.fault}) {
    if (*text) *text = keep(**text);
  }
  Event& event = entry.decoded.event;
  for (auto* tuple : {&event.old_key, &event.row, &event.before}) {
    if (*tuple) *tuple = change::Tuple{keep((*tuple)->bytes())};
  }
}

std::string_view Batch::keep(std::string_view bytes) {
  auto* copy = static_cast<char*>(memory_.allocate(bytes.size() + 1, 1));
  bytes_ += bytes.copy(copy, bytes.size());
  return {copy, bytes.size()};
}

}  // namespace cleave::sync
