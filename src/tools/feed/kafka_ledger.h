#pragma once

#include <map>
#include <optional>
#include <string>

#include "tools/feed/sink.h"
#include "tools/kafka/consumer.h"

namespace cleave::feed {

// What the streams of one prefix keep in Kafka, in the first partition of a compacted topic: how
// far each has confirmed its slot, and for each topic who writes it, over how many partitions. It
// lies with the records because it must outlast the source's slots, and go when the records go.
//
// This reads the entries and words them. The sink sends them, in order with its records.
class KafkaLedger {
 public:
  struct Entry {
    std::string key;
    std::string value;
  };

  KafkaLedger(kafka::Settings settings, StreamName stream);

  static std::string topic_of(const StreamName& stream) {
    return stream.prefix + ".cleave-streams";
  }
  const std::string& topic() const { return topic_; }
  bool exists();
  // Reads all entries. Call it once, when the topic exists.
  std::optional<Bookmark> read(pq::Waiter& waiter);
  // Takes in what other streams have written since.
  void read_on();

  // Over how many partitions the topic's keys are spread, if it has any. Throws if they are another
  // table's, and warns if another stream writes there too.
  std::optional<std::int32_t> open(const std::string& topic, std::string_view owner);

  Entry position_entry(Lsn position) const;
  // `filled` once a record is delivered there.
  Entry topic_entry(const std::string& topic, std::string_view owner, std::int32_t partitions,
                    bool filled) const;

 private:
  struct Use {
    std::int32_t partitions;
    // Both in JSON.
    std::string owner;
    std::string database;
    bool filled;
  };

  void take(const kafka::Delivery& entry);
  void forget_empty_topics(Bookmark& bookmark);
  void warn_of_others(const std::string& topic);

  StreamName stream_;
  std::string topic_;
  kafka::Consumer consumer_;
  // Until the entries are read. Questions would queue behind the other's fetches, which wait.
  std::optional<kafka::Consumer> asker_;
  // By the stream's id, of those with the same names as this one.
  std::map<std::string, Lsn> positions_;
  // By topic and the stream's id.
  std::map<std::string, std::map<std::string, Use>> uses_;
  // The topics that this run writes, and whether it has warned that others do.
  std::map<std::string, bool> opened_;
};

}  // namespace cleave::feed
