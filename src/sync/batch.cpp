#include "sync/batch.h"

namespace cleave::sync {

void Batch::add(Entry entry) {
  for (auto* text : {&entry.record.key, &entry.record.value, &entry.fault}) {
    if (*text) *text = keep(**text);
  }
  for (auto* tuple : {&entry.decoded.event.old_key, &entry.decoded.event.row}) {
    if (*tuple) *tuple = change::Tuple{keep((*tuple)->bytes())};
  }
  entries_.push_back(entry);
}

std::string_view Batch::keep(std::string_view bytes) {
  auto* copy = static_cast<char*>(memory_.allocate(bytes.size() + 1, 1));
  bytes_ += bytes.copy(copy, bytes.size());
  return {copy, bytes.size()};
}

}  // namespace cleave::sync
