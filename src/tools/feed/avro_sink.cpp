#include "tools/feed/avro_sink.h"

namespace cleave::feed {

void AvroSink::write(const Record& record) {
  auto found = topics_.find(record.topic);
  if (found == topics_.end()) {
    const std::string topic(record.topic);
    found = topics_.try_emplace(topic, registry_, topic).first;
  }
  Subjects& subjects = found->second;
  Record encoded = record;
  try {
    if (!record.key.empty()) {
      (record.operation == Operation::truncate ? subjects.truncate_key : subjects.key)
          .write(record.key, key_);
      encoded.key = key_;
    }
    subjects.value.write(record.value, value_);
    encoded.value = value_;
  } catch (const Error& error) {
    throw Error(kUndeliverable, "cannot write Avro to \"{}\" at position {}: {}", record.topic,
                record.commit.text(), error.message())
        .with_detail("{}", error.detail())
        .with_hint("{}", error.hint());
  }
  next_->write(encoded);
}

}  // namespace cleave::feed
