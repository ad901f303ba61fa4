#pragma once

#include <map>
#include <memory>
#include <string>

#include "tools/feed/sink.h"
#include "tools/format/avro/writer.h"

namespace cleave::feed {

// Passes records on with their keys and values in Avro. They must come with schemas.
// Unlike other sinks it waits, for the registry, when it meets a new schema.
class AvroSink final : public Sink {
 public:
  AvroSink(std::unique_ptr<Sink> next, format::avro::Registry registry)
      : next_(std::move(next)), registry_(std::move(registry)) {}

  void write(const Record& record) override;
  void send() override { next_->send(); }
  bool full() const override { return next_->full(); }
  Count written() const override { return next_->written(); }
  Count delivered() const override { return next_->delivered(); }
  std::optional<pq::Watch> watch() const override { return next_->watch(); }
  bool has_topics() const override { return next_->has_topics(); }
  std::optional<Bookmark> recall(const StreamName& stream) override {
    return next_->recall(stream);
  }
  Lsn remember(Lsn position, bool at_once) override { return next_->remember(position, at_once); }

 private:
  struct Subjects {
    Subjects(format::avro::Registry& registry, const std::string& topic)
        : key(registry, topic + "-key"),
          truncate_key(registry, topic + "-truncate-key"),
          value(registry, topic + "-value") {}

    format::avro::Writer key;
    // It has no fields, and so is no version of a row's key.
    format::avro::Writer truncate_key;
    format::avro::Writer value;
  };

  std::unique_ptr<Sink> next_;
  format::avro::Registry registry_;
  std::map<std::string, Subjects, std::less<>> topics_;
  std::string key_;
  std::string value_;
};

}  // namespace cleave::feed
