#pragma once

#include "tools/sync/fit.h"
#include "tools/sync/load_queue.h"

namespace cleave::sync {

// The reading end of a pipeline: it decodes messages and cuts them into batches.
class Intake {
 public:
  // What the intakes of a topic share.
  struct Links {
    Brokers& brokers;
    Fit& fit;
    Outbox& outbox;
    // For the tables of `fit`.
    std::shared_ptr<Decoder> decoder;
  };
  using Witness = std::function<void(const Entry&)>;

  // With `ends`, it reads no further than those.
  Intake(const Context& context, const SourceConfig& source, std::shared_ptr<Pipeline> pipeline,
         std::optional<Positions> ends, Marks marks, Links links);
  Intake(const Intake&) = delete;
  Intake& operator=(const Intake&) = delete;
  ~Intake() { pipeline_->retire(); }

  // `tied` messages of one timestamp have no known order, and so stay in one batch. The witness, if
  // any, sees each change before it joins a batch.
  void accept(const kafka::Delivery& delivery, bool tied, const Witness& witness);
  // Decides on the messages that wait for other partitions. True when some have met, and reading
  // must go back to positions().
  bool settle_meetings();
  void close_batch();
  // Closes it now, or after the tied messages or the change of key that it ends in.
  void close_batch_soon();
  // Whether the batch has one half of Debezium's change of key, and the other may yet come.
  bool awaits_half() const { return !halves_.empty() && Clock::now() < halves_until_; }
  bool closing() const { return closing_; }

  Pipeline& pipeline() const { return *pipeline_; }
  const Positions& positions() const { return read_; }
  bool wants_more() const;
  bool overdue() const { return batch_ && batch_->age() >= context_.config.merge_interval; }
  std::size_t footprint() const { return batch_ ? batch_->footprint() : 0; }
  // For when all that came before a failure is loaded.
  void report_failure();

  // Kept here for the reader.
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

  void add(const Entry& entry);
  Entry decode(const Record& record, std::string& fault);
  Decoded decode_by_source_key(const Record& record);
  bool adopt_key(const Shape& shape, const Record& record, bool hides_identity);
  void take(const Record& record, const Witness& witness);
  void take_tombstone(Record record);
  void take_truncate(const Entry& entry);
  void attend(const Entry& entry, std::size_t expected);
  void look_ahead(const Record& record);
  void conclude(std::span<const Entry> arrived);
  void give_up_if_hopeless(Meeting& meeting);
  void refuse_truncate(const Record& record, std::string_view reason);
  void fail(const Record& record, std::string_view cause, std::string_view hint);

  const Context& context_;
  const SourceConfig& source_;
  std::shared_ptr<Pipeline> pipeline_;
  Links links_;
  // Each with the key by which the source knows its rows.
  Mappings tables_;
  // The tables whose key was looked at in this batch.
  std::set<const Shape*> keyed_;
  std::shared_ptr<Decoder> decoder_;
  Positions read_;
  std::optional<Positions> ends_;
  std::unique_ptr<Batch> batch_;
  Marks marks_;
  std::map<Stamp, Meeting> meetings_;
  std::map<Partition, Stamp> waiting_;
  // The timestamp of the last message, if it was tied.
  std::optional<std::int64_t> tie_;
  // The positions of the batch's changes of key that lack a half.
  std::set<Lsn> halves_;
  Deadline halves_until_;
  // The partitions whose last message removed a row, with its key.
  std::map<Partition, std::string> deleted_;
  bool closing_ = false;
  bool warned_of_nul_ = false;
  bool halted_ = false;
  // Stops the pipeline once what came before it is loaded.
  std::optional<Error> failure_;
};

}  // namespace cleave::sync
