#include "sync/reader.h"

#include <algorithm>

#include "program/report.h"
#include "program/retry.h"
#include "sync/intake.h"

namespace cleave::sync {
namespace {

constexpr Milliseconds kTendingPeriod{20};
// For one source's batches, open and queued.
constexpr std::size_t kMemory = std::size_t{96} << 20U;
// Pausing throws away what was fetched, so a full queue first holds up the whole source this long.
constexpr std::chrono::seconds kLongestHoldUp{3};

// One membership of the consumer group. A drain joins none, and takes every partition.
class Reader {
 public:
  Reader(const Context& context, const SourceConfig& source, LoadQueue& queue, pq::Waiter& waiter)
      : context_(context), source_(source), queue_(queue), waiter_(waiter), consumer_(source) {}

  // False when a pipeline has lost its claim, and the source must be read anew.
  bool run() {
    std::set<std::string> topics;
    for (const Mapping& mapping : source_.mappings) topics.insert(mapping.topic);
    if (context_.drain) {
      patiently([&] { ends_ = consumer_.ends_of(consumer_.partitions_of(topics)); });
      start(ends_);
    } else {
      consumer_.join_group(topics);
    }
    for (Ticker tending(kTendingPeriod);;) {
      const std::optional<Consumer::Delivery> delivery = consumer_.poll(kTendingPeriod);
      if (consumer_.take_revocation()) drop_pipelines();
      if (const auto assigned = consumer_.take_assignment()) start(*assigned);
      Intake* intake = delivery ? intake_of(*delivery) : nullptr;
      heard_ |= intake != nullptr;
      if (!(intake != nullptr && intake->accept(*delivery, ends_of_)) && !tending.due()) continue;
      waiter_.wait({}, Clock::now());
      const bool finished = tend();
      if (std::ranges::any_of(intakes_, is_fenced)) return false;
      if (finished && context_.drain) return true;
    }
  }

 private:
  static bool is_fenced(const Intake& intake) {
    return intake.pipeline().phase() == Pipeline::Phase::fenced;
  }

  void patiently(const std::function<void()>& attempt) {
    for (program::Retry retry(source_.name, context_.patience);;) {
      try {
        attempt();
        retry.succeeded();
        return;
      } catch (const Error& error) {
        if (!is_outage(error)) throw;
        retry.failed(error);
      }
      waiter_.wait({}, Clock::now());
      waiter_.sleep_until(retry.next_attempt());
    }
  }

  Intake* intake_of(const Consumer::Delivery& delivery) {
    const auto topic = routes_.find(delivery.topic);
    if (topic == routes_.end()) return nullptr;
    const auto found = topic->second.find(delivery.record.partition);
    return found == topic->second.end() ? nullptr : found->second;
  }

  Positions ends_of(const std::string& topic) {
    Positions ends;
    patiently([&] { ends = consumer_.ends_of(consumer_.partitions_of({topic}))[topic]; });
    return ends;
  }

  void drop_pipelines() {
    for (const Intake& intake : intakes_) {
      if (intake.paused) consumer_.set_paused(intake.positions(), false);
      dropped_.insert(intake.pipeline().name());
    }
    routes_.clear();
    intakes_.clear();
  }

  void start(const TopicPositions& partitions) {
    TopicPositions stored;
    patiently([&] {
      drop_pipelines();
      const TopicPositions if_new = consumer_.starts_of(partitions);
      pq::Connection target = connect_to_target(context_.config, waiter_);
      for (const auto& [topic, positions] : if_new) {
        const Claim claim(context_.config, source_, topic);
        stored[topic] = claim.take(target, positions);
        add_pipelines(claim, stored[topic], claim.marks(target));
      }
    });
    for (const Intake& intake : intakes_) dropped_.erase(intake.pipeline().name());
    for (const auto& name : std::exchange(dropped_, {})) context_.board.remove(source_.name, name);
    consumer_.read_from(stored);
    program::report_progress(
        fmt::format("{}: running {} pipelines", source_.name, intakes_.size()));
  }

  void add_pipelines(const Claim& claim, const Positions& stored, const Marks& marks) {
    const std::string& topic = claim.topic();
    std::map<std::string, Positions> by_name;
    for (const auto& [partition, offset] : stored) {
      const bool apart = source_.format == Format::maxwell;
      by_name[apart ? fmt::format("{}-{}", topic, partition.value() + 1) : topic][partition] =
          offset;
    }
    for (const auto& [name, positions] : by_name) {
      Intake& intake = intakes_.emplace_back(
          context_, source_,
          std::make_shared<Pipeline>(context_, source_.name, name, claim, positions),
          context_.drain ? std::optional{ends_.at(topic)} : std::nullopt, marks, queue_);
      for (const auto& [partition, offset] : positions) routes_[topic][partition] = &intake;
    }
  }

  bool out_of_memory() const {
    std::size_t bytes = 0;
    for (const Intake& each : intakes_) {
      bytes += each.footprint() + queue_.backlog(each.pipeline()).bytes;
    }
    return bytes > kMemory;
  }

  // Hands over what is due, and reads only as fast as the target loads. True when all is finished.
  bool tend() {
    bool finished = true;
    bool reading = false;
    bool short_of_memory = out_of_memory();
    const Deadline patience = after(kLongestHoldUp);
    for (Intake& intake : intakes_) {
      if (!intake.paused && intake.settle_meetings(ends_of_)) {
        consumer_.go_back_to(intake.positions());
      }
      finished &= intake.finished();
      if (short_of_memory || intake.overdue()) intake.hand_over();
    }
    for (Intake& intake : intakes_) {
      const auto full = [&] {
        return short_of_memory ||
               queue_.backlog(intake.pipeline()).batches > context_.config.queue_size;
      };
      while (!intake.paused && intake.wants_more() && full() && Clock::now() < patience) {
        queue_.await_progress();
        waiter_.wait({}, Clock::now());
        short_of_memory = out_of_memory();
      }
      const bool pause = !intake.wants_more() || full();
      if (std::exchange(intake.paused, pause) != pause) {
        consumer_.set_paused(intake.positions(), pause);
        // The client resumes after the last message that it delivered, which may have been dropped.
        if (!pause) consumer_.go_back_to(intake.positions());
      }
      reading |= !pause;
    }
    if (std::exchange(heard_, false) || !reading) last_heard_ = Clock::now();
    if (context_.drain && context_.patience && Clock::now() - last_heard_ > *context_.patience) {
      throw Error(sqlstate::kConnectionFailure, "{}: Kafka has stopped sending", source_.name);
    }
    if (telling_.due() || finished) tell_group();
    return finished;
  }

  void tell_group() {
    TopicPositions news;
    for (Intake& intake : intakes_) {
      const Positions committed = intake.pipeline().committed();
      if (std::exchange(intake.told, committed) == committed) continue;
      news[intake.pipeline().topic()].insert(committed.begin(), committed.end());
    }
    consumer_.tell_group(news);
  }

  const Context& context_;
  const SourceConfig& source_;
  LoadQueue& queue_;
  pq::Waiter& waiter_;
  Consumer consumer_;
  Intake::EndsOf ends_of_ = std::bind_front(&Reader::ends_of, this);
  TopicPositions ends_;
  std::list<Intake> intakes_;
  std::map<std::string, std::map<Partition, Intake*>, std::less<>> routes_;
  // Pipelines that stay on the board until the next assignment, which may bring them back.
  std::set<std::string> dropped_;
  Ticker telling_{std::chrono::seconds{1}};
  bool heard_ = true;
  Deadline last_heard_;
};

}  // namespace

void read_source(const Context& context, const SourceConfig& source, LoadQueue& queue,
                 pq::Waiter& waiter) {
  while (!Reader(context, source, queue, waiter).run()) {
    waiter.sleep_until(after(std::chrono::seconds{1}));
  }
}

}  // namespace cleave::sync
