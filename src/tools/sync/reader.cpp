#include "tools/sync/reader.h"

#include <algorithm>

#include "tools/kafka/group.h"
#include "tools/program/report.h"
#include "tools/sync/feed.h"
#include "tools/sync/share.h"

namespace cleave::sync {
namespace {

constexpr Milliseconds kTendingPeriod{10};
constexpr std::chrono::seconds kSurveyPeriod{1};
constexpr std::size_t kWorthLoading = std::size_t{256} << 10U;
// Pausing throws away what was fetched, so a full queue first holds up the whole source this long.
constexpr std::chrono::seconds kLongestHoldUp{3};

template <class Value>
std::set<std::string> keys_of(const std::map<std::string, Value>& map) {
  std::set<std::string> keys;
  for (const auto& [key, value] : map) keys.insert(key);
  return keys;
}

// This process's share of a source's topics. A drain takes them all.
class Reader {
 public:
  Reader(const Context& context, const SourceConfig& source, LoadQueue& queue, Budgets& budgets,
         pq::Waiter& waiter)
      : context_(context),
        source_(source),
        queue_(queue),
        waiter_(waiter),
        for_batches_(budgets.batches),
        for_buffering_(budgets.buffered),
        brokers_(context, source, waiter),
        // An offset with this signature that the target lacks says how far another target is.
        group_(source.kafka, source.group, "cleave sync"),
        share_(context, source, waiter) {
    for (const Mapping& mapping : source.mappings) topics_.insert(mapping.topic);
  }

  void run() {
    survey();
    for (Ticker tending(kTendingPeriod);;) {
      if (!advance() && !tending.due()) continue;
      waiter_.wait({}, Clock::now());
      if (Clock::now() >= survey_at_ && (!context_.drain || drop_fenced())) survey();
      if (tend() && context_.drain) return group_.flush();
    }
  }

 private:
  static bool is_fenced(const Intake& intake) {
    return intake.pipeline().phase() == Pipeline::Phase::fenced;
  }

  // Messages whose turn has come go before new ones. True when a batch is ready.
  bool advance() {
    for (auto next = feeds_.begin(); behind_ && next != feeds_.end(); ++next) {
      Feed& feed = next->second;
      if (!feed.can_pass()) continue;
      const std::size_t before = feed.buffered();
      feed.pass_some();
      buffered_ -= before - feed.buffered();
      heard_ = true;
      return feed.has_ready();
    }
    behind_ = false;
    const std::optional<kafka::Delivery> delivery = brokers_.consumer().poll(kTendingPeriod);
    return delivery && accept(*delivery);
  }

  bool accept(const kafka::Delivery& delivery) {
    const auto found = feeds_.find(delivery.topic);
    if (found == feeds_.end()) return false;
    heard_ = true;
    Feed& feed = found->second;
    const std::size_t before = feed.buffered();
    const bool ready = feed.accept(delivery, {buffered_, for_buffering_.limit()});
    buffered_ += feed.buffered() - before;
    behind_ |= feed.can_pass();
    return ready;
  }

  template <class Predicate>
  bool drop_feeds(Predicate goes) {
    const std::size_t before = feeds_.size();
    for (auto next = feeds_.begin(); next != feeds_.end();) {
      const auto feed = next++;
      if (!goes(feed->first, feed->second)) continue;
      for (const Intake& intake : feed->second.intakes()) {
        context_.board.remove(source_.name, intake.pipeline().name());
      }
      feeds_.erase(feed);
    }
    return feeds_.size() < before;
  }

  bool drop_fenced() {
    survey_at_ = after(kSurveyPeriod);
    return drop_feeds([](const std::string& /*topic*/, Feed& feed) {
      return std::ranges::any_of(feed.intakes(), is_fenced);
    });
  }

  // Follows the topics as they appear, grow and pass between processes. Without it an outage would
  // look like silence.
  void survey() {
    TopicPositions ends;
    brokers_.patiently([&] {
      kafka::Consumer& consumer = brokers_.consumer();
      ends = consumer.ends_of(consumer.partitions_of(topics_));
    });
    const std::set<std::string> own = context_.drain ? topics_ : share_.among(topics_);
    bool changed = drop_fenced();
    changed |= drop_feeds([&](const std::string& topic, const Feed& feed) {
      return !own.contains(topic) ||
             (!context_.drain && ends.contains(topic) && ends[topic].size() > feed.partitions());
    });
    TopicPositions wanted;
    for (const std::string& topic : own) {
      if (feeds_.contains(topic) || refused_.contains(topic)) continue;
      if (ends.contains(topic) || !missing_.contains(topic)) wanted[topic] = ends[topic];
    }
    if (!wanted.empty()) brokers_.patiently([&] { start(wanted); });
    if (!context_.drain) confirm_identities();
    survey_at_ = after(kSurveyPeriod);
    if (!std::exchange(surveyed_, true) || changed || !wanted.empty()) {
      std::size_t count = 0;
      for (auto& [topic, feed] : feeds_) count += feed.intakes().size();
      program::report_progress(fmt::format("{}: running {} pipelines", source_.name, count));
    }
  }

  // A topic that does not exist has no ends.
  void start(const TopicPositions& ends) {
    TopicPositions existing = ends;
    std::erase_if(existing, [](const auto& topic) { return topic.second.empty(); });
    kafka::Consumer& consumer = brokers_.consumer();
    auto identities = consumer.identities_of(keys_of(existing));
    TopicPositions if_new = consumer.beginnings_of(existing);
    for (const auto& [topic, positions] : group_.committed_by_others(existing)) {
      for (const auto& [partition, offset] : positions) if_new[topic][partition] = offset;
    }
    pq::Connection target = connect_to_target(context_.config, waiter_);
    for (const auto& [topic, its_ends] : ends) {
      if (feeds_.contains(topic) || refused_.contains(topic)) continue;
      const Claim claim(context_.config, source_, topic);
      try {
        const Stored stored = claim.take(target, if_new[topic], identities[topic]);
        if (its_ends.empty()) {
          missing_.insert(topic);
          program::report_warning(fmt::format("topic \"{}\" does not exist", topic));
          continue;
        }
        feeds_.try_emplace(topic, context_, source_, claim, stored,
                           context_.drain ? std::optional{its_ends} : std::nullopt, brokers_,
                           queue_);
      } catch (const Error& error) {
        if (error.state() != kOtherTopic) throw;
        refused_.insert(topic);
        Pipeline(context_, source_.name, topic, claim, {}).stop(error);
      }
    }
    confirmed_at_ = Clock::now();
  }

  // The client reads on at the same offsets in a topic that has taken another's place.
  void confirm_identities() {
    std::set<std::string> topics;
    for (const auto& [topic, feed] : feeds_) {
      if (!refused_.contains(topic)) topics.insert(topic);
    }
    std::map<std::string, kafka::TopicIdentity> found;
    brokers_.patiently([&] { found = brokers_.consumer().identities_of(topics); });
    for (const std::string& topic : topics) {
      // A broker that has just started may not know it yet.
      if (!found.contains(topic)) continue;
      Feed& feed = feeds_.find(topic)->second;
      if (const auto reason = kafka::mismatch(feed.identity(), found.at(topic))) {
        refused_.insert(topic);
        feed.stop(Claim(context_.config, source_, topic).refusal(*reason));
      }
    }
    confirmed_at_ = Clock::now();
  }

  void release() {
    if (std::ranges::none_of(feeds_, [](const auto& feed) { return feed.second.has_ready(); })) {
      return;
    }
    if (!context_.drain || Clock::now() - confirmed_at_ > kSurveyPeriod) confirm_identities();
    for (auto& [topic, feed] : feeds_) feed.release();
  }

  std::size_t declare_footprint() {
    std::size_t bytes = 0;
    for (const auto& [topic, feed] : feeds_) bytes += feed.footprint();
    for_batches_.declare(bytes);
    return bytes;
  }

  // Closes the largest batches once those that are open take half of the memory, so that reading
  // goes on while they load. A drain also keeps the target busy. The further the target falls
  // behind, the larger its batches grow. Returns the bytes that stay open.
  std::size_t close_largest(std::size_t limit) {
    std::vector<Intake*> open;
    std::size_t bytes = 0;
    for (auto& [topic, feed] : feeds_) {
      for (Intake& intake : feed.intakes()) {
        if (intake.footprint() > 0) open.push_back(&intake);
        bytes += intake.footprint();
      }
    }
    std::ranges::sort(open, std::greater{}, &Intake::footprint);
    // Several go together, since each release asks Kafka about the topics.
    const std::size_t kept = bytes > limit / 2 ? limit / 4 : bytes;
    bool idle = context_.drain && queue_.size() < 2;
    for (Intake* intake : open) {
      const std::size_t before = intake->footprint();
      if (!(std::exchange(idle, false) && before >= kWorthLoading) && bytes <= kept) break;
      intake->close_batch_soon();
      bytes -= before - intake->footprint();
    }
    return bytes;
  }

  // Hands over what is due, and reads only as fast as the target loads. True when all is finished.
  bool tend() {
    const std::size_t limit = for_batches_.limit();
    bool short_of_memory = declare_footprint() > limit;
    // Batches that end in a tie close later, unless that would leave no room to read on.
    const std::size_t read_on_at = limit / 4 * 3;
    const bool close_all = close_largest(limit) > read_on_at && short_of_memory;
    for (auto& [topic, feed] : feeds_) feed.tend(close_all, {buffered_, for_buffering_.limit()});
    release();
    bool finished = true;
    bool reading = false;
    buffered_ = 0;
    const Deadline patience = after(kLongestHoldUp);
    for (auto& [topic, feed] : feeds_) {
      while (!feed.paused() && feed.wants_more() && (short_of_memory || feed.backed_up()) &&
             Clock::now() < patience) {
        queue_.await_progress();
        waiter_.wait({}, Clock::now());
        short_of_memory = declare_footprint() > read_on_at && short_of_memory;
      }
      feed.set_paused(short_of_memory || feed.backed_up());
      reading |= !feed.paused() && feed.wants_more();
      finished &= feed.finished() && std::ranges::none_of(feed.intakes(), is_fenced);
      buffered_ += feed.buffered();
      behind_ |= feed.can_pass();
    }
    for_buffering_.declare(buffered_);
    if (std::exchange(heard_, false) || !reading) last_heard_ = Clock::now();
    if (context_.drain && context_.patience && Clock::now() - last_heard_ > *context_.patience) {
      throw Error(sqlstate::kConnectionFailure, "{}: Kafka has stopped sending", source_.name);
    }
    if (telling_.due() || (finished && context_.drain)) tell_group();
    return finished;
  }

  void tell_group() {
    TopicPositions news;
    for (auto& [topic, feed] : feeds_) {
      for (Intake& intake : feed.intakes()) {
        const Positions committed = intake.pipeline().committed();
        if (std::exchange(intake.told, committed) == committed) continue;
        news[topic].insert(committed.begin(), committed.end());
      }
    }
    group_.tell(news);
  }

  const Context& context_;
  const SourceConfig& source_;
  LoadQueue& queue_;
  pq::Waiter& waiter_;
  Allowance for_batches_;
  Allowance for_buffering_;
  Brokers brokers_;
  kafka::Group group_;
  Share share_;
  std::set<std::string> topics_;
  std::set<std::string> missing_;
  // Those that the stored offsets do not belong to.
  std::set<std::string> refused_;
  std::map<std::string, Feed, std::less<>> feeds_;
  std::size_t buffered_ = 0;
  Ticker telling_{std::chrono::seconds{1}};
  // Whether a feed may hold messages that can pass.
  bool behind_ = false;
  bool surveyed_ = false;
  bool heard_ = true;
  Deadline last_heard_;
  Deadline survey_at_;
  Deadline confirmed_at_;
};

}  // namespace

void read_source(const Context& context, const SourceConfig& source, LoadQueue& queue,
                 Budgets& budgets, pq::Waiter& waiter) {
  Reader(context, source, queue, budgets, waiter).run();
}

}  // namespace cleave::sync
