#pragma once

#include "sync/consumer.h"
#include "sync/load_queue.h"

namespace cleave::sync {

// The reading end of a pipeline: it decodes messages and cuts them into batches.
class Intake {
 public:
  // With `ends`, it reads no further than those.
  Intake(const Context& context, const SourceConfig& source, std::shared_ptr<Pipeline> pipeline,
         std::optional<Positions> ends, Marks marks, LoadQueue& queue);
  Intake(const Intake&) = delete;
  Intake& operator=(const Intake&) = delete;
  ~Intake() { pipeline_->retire(); }

  // Asks Kafka for the end of every partition of a topic.
  using EndsOf = std::function<Positions(const std::string& topic)>;
  // True when it has handed a batch over.
  bool accept(const Consumer::Delivery& delivery, const EndsOf& ends_of);
  // Decides on the messages that wait for other partitions. True when some have met, and reading
  // must go back to positions().
  bool settle_meetings(const EndsOf& ends_of);
  void hand_over();

  const Pipeline& pipeline() const { return *pipeline_; }
  TopicPositions positions() const { return {{pipeline_->topic(), read_}}; }
  bool wants_more() const;
  bool overdue() const { return batch_ && batch_->age() >= context_.config.merge_interval; }
  std::size_t footprint() const { return batch_ ? batch_->footprint() : 0; }
  // Whether nothing is left to read or to load.
  bool finished();

  // Kept here for the reader.
  bool paused = false;
  Positions told;

 private:
  // Messages that take effect together, and hold their partitions back until then: the copies of a
  // truncate, which cleave stream sends to every partition, or two halves of a change of key.
  struct Meeting {
    std::size_t expected = 0;
    Deadline patience;
    Batch arrived;
    // Once patience is over: where each partition must have shown its part.
    std::optional<Positions> limits;
  };

  bool is_due(const Batch& batch) const;
  void add(const Entry& entry);
  Entry decode(const Record& record, std::string& fault);
  void take(const Record& record, const EndsOf& ends_of);
  void take_truncate(const Entry& entry, const EndsOf& ends_of);
  void attend(const Entry& entry, std::size_t expected);
  void look_ahead(const Record& record);
  void conclude(std::span<const Entry> arrived);
  void give_up_if_hopeless(Meeting& meeting, const EndsOf& ends_of);
  void refuse_truncate(const Record& record, std::string_view reason);
  void fail(const Record& record, std::string_view cause, std::string_view hint);

  const Context& context_;
  const SourceConfig& source_;
  std::shared_ptr<Pipeline> pipeline_;
  LoadQueue& queue_;
  std::unique_ptr<Decoder> decoder_;
  Positions read_;
  std::optional<Positions> ends_;
  std::unique_ptr<Batch> batch_;
  Marks marks_;
  std::map<Stamp, Meeting> meetings_;
  std::map<Partition, Stamp> waiting_;
  bool halted_ = false;
  // Stops the pipeline once what came before it is loaded.
  std::optional<Error> failure_;
};

}  // namespace cleave::sync
