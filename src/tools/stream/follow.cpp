#include "tools/stream/follow.h"

#include <algorithm>
#include <cstdlib>

#include "tools/program/report.h"
#include "tools/program/stop.h"
#include "tools/stream/beginning.h"
#include "tools/stream/node_stream.h"
#include "tools/stream/slots.h"

namespace cleave::stream {
namespace {

using Reading = NodeStream::Reading;

constexpr Milliseconds kIdlePeriod{100};
constexpr Milliseconds kSurveyPeriod{500};
constexpr std::chrono::seconds kGrace{5};

// The servers' holds order the nodes' streams against each other: a node sends nothing after a
// move until the old node's changes are confirmed. So this only has to read all nodes in turn.
class Follower {
 public:
  explicit Follower(const Surroundings& around)
      : around_(around), survey_retry_("reading the list of nodes", around.patience) {
    // The workers wait until this slot is ours, so that two runs cannot share out the nodes.
    streams_.try_emplace(kCoordinator, kCoordinator, around_.source.address, around_);
  }

  void run(std::optional<Lsn> bookmark) {
    if (bookmark) streams_.at(kCoordinator).expect_at_most(*bookmark);
    Deadline surveyed{};
    // A node that has reached its end is read on, because another may be held for it.
    while (!(around_.drain && spread_ && all(&NodeStream::drained))) {
      turn(Reading::on);
      if (!streams_.at(kCoordinator).connected() || !survey_retry_.due()) continue;
      if (Clock::now() < surveyed + (spread_ ? kSurveyPeriod : kIdlePeriod)) continue;
      survey();
      surveyed = Clock::now();
    }
  }

  // Ends between transactions if there is time, so that the next run repeats nothing.
  void finish(Deadline limit) {
    const auto at_rest = [](const NodeStream& stream) { return !stream.in_transaction(); };
    while ((!all(at_rest) || around_.sink.pending() || !all(&NodeStream::remembered)) &&
           Clock::now() < limit) {
      turn(Reading::to_end_of_transaction);
    }
    const Deadline closing = after(kGrace);
    for (auto& [node, stream] : streams_) stream.close(closing);
  }

 private:
  template <class Condition>
  bool all(Condition condition) const {
    return std::ranges::all_of(
        streams_, [&](const auto& entry) { return std::invoke(condition, entry.second); });
  }

  void turn(Reading reading) {
    feed::Sink& sink = around_.sink;
    // Each node goes first in its turn, or a busy one would take all the room in the sink.
    auto next = std::next(streams_.begin(), static_cast<int>(turns_++ % streams_.size()));
    bool more = false;
    for (std::size_t left = streams_.size(); left > 0; --left, ++next) {
      if (next == streams_.end()) next = streams_.begin();
      more |= next->second.step(reading);
    }
    const bool was_full = sink.full();
    sink.send();
    more |= was_full && !sink.full();

    std::vector<pq::Watch> sockets;
    if (const std::optional<pq::Watch> watch = sink.watch()) sockets.push_back(*watch);
    for (auto& [node, stream] : streams_) {
      stream.confirm(/*last=*/reading != Reading::on && !sink.pending());
      if (const std::optional<pq::Watch> watch = stream.watch(reading)) sockets.push_back(*watch);
    }
    const Duration pause =
        sink.pending() || reading != Reading::on ? feed::Sink::kPollPeriod : kIdlePeriod;
    around_.waiter.wait(sockets, more ? Deadline{} : after(pause));
  }

  void survey() {
    try {
      track_nodes();
      provide_slots();
      survey_retry_.succeeded();
    } catch (const Error& error) {
      if (!program::is_transient(error)) throw;
      survey_retry_.failed(error);
    }
  }

  void track_nodes() {
    const Nodes nodes = nodes_of(around_.coordinator, around_.source);
    std::erase_if(streams_, [&](const auto& entry) {
      if (nodes.contains(entry.first)) return false;
      program::report_progress(fmt::format("node {} was removed", entry.first.value()));
      return true;
    });
    for (const auto& [node, address] : nodes) {
      streams_.try_emplace(node, node, address, around_).first->second.set_address(address);
    }
  }

  void provide_slots() {
    const Source& source = around_.source;
    for (const auto& [node, stream] : streams_) {
      if (!stream.lacks_slot() || !holds_published_shards(around_.coordinator, source, node)) {
        continue;
      }
      throw Error(sqlstate::kWrongState, "changes may be lost: node {} lacks slot \"{}\"",
                  node.value(), source.slot)
          .with_detail("The node holds shards of published tables.")
          .with_hint("{} To go on without those changes, run SELECT cleave.spread_slot('{}').",
                     start_over_hint(source.slot), source.slot);
    }
    // Spreading gives every node a slot, and so would hide the loss on one not yet looked at.
    if (!all([](const NodeStream& stream) { return stream.connected() || stream.needs_slot(); })) {
      return;
    }
    const bool installed = has_cleave(around_.coordinator);
    if (installed && !(registered_ && all(&NodeStream::connected))) {
      around_.coordinator.execute(sql("SELECT cleave.spread_slot({})", Text{source.slot}));
    }
    for (auto& [node, stream] : streams_) {
      if (stream.lacks_slot()) stream.expect_new_slot();
    }
    registered_ = installed;
    spread_ = true;
  }

  const Surroundings& around_;
  std::map<NodeId, NodeStream> streams_;
  program::Retry survey_retry_;
  std::size_t turns_ = 0;
  // Whether every node has been found and has had a slot.
  bool spread_ = false;
  // Whether cleave knows to give the slot to nodes that are added.
  bool registered_ = false;
};

void begin_with_retries(const Surroundings& around, bool snapshot, bool supersede) {
  for (program::Retry retry("beginning the stream", around.patience);;
       around.waiter.sleep_until(retry.next_attempt())) {
    try {
      return begin_stream(around.source, snapshot, supersede, around.coordinator, around.sink,
                          around.waiter);
    } catch (const Error& error) {
      if (!program::is_transient(error)) throw;
      retry.failed(error);
    }
  }
}

std::string digest_of(Session& session, const std::string& text) {
  return session.value<std::string>(
      sql("SELECT left(encode(sha256(convert_to({}, 'UTF8')), 'hex'), 16)", Text{text}));
}

// By the address as given, which may go on to name a standby that has taken over.
std::string place_of(const Source& source, Session& coordinator) {
  std::string text = source.format.id;
  for (const auto& [keyword, variable] : {std::pair{"host", "PGHOST"},
                                          {"hostaddr", "PGHOSTADDR"},
                                          {"port", "PGPORT"},
                                          {"service", "PGSERVICE"}}) {
    const char* inherited = std::getenv(variable);  // NOLINT(concurrency-mt-unsafe)
    const char* given =
        source.address.contains(keyword) ? source.address.at(keyword).c_str() : inherited;
    text += fmt::format(" {}", given != nullptr ? given : "");
  }
  return digest_of(coordinator, text);
}

// Returns the topics of the published tables, if the sink has topics.
std::set<std::string> identify(Source& source, Session& coordinator, const feed::Sink& sink) {
  source.format.database = coordinator.value<std::string>(sql("SELECT current_database()"));
  source.format.id =
      digest_of(coordinator, fmt::format("slot {} of {}", source.slot, identity_of(coordinator)));
  source.topics = std::make_shared<Topics>(coordinator, source.format.prefix, source.chosen_topics,
                                           sink.has_topics());
  std::set<std::string> topics;
  if (!sink.has_topics()) return topics;
  // Two tables that would share a topic are refused before either has a record there.
  for (const Row& table : coordinator.query(
           sql("SELECT nspname, relname FROM pg_get_publication_tables({})"
               " JOIN pg_class c ON c.oid = relid JOIN pg_namespace n ON n.oid = relnamespace"
               " ORDER BY c.oid",
               Text{source.publication}))) {
    topics.insert(source.topics->of({table.get<std::string>(0), table.get<std::string>(1)}).name);
  }
  return topics;
}

}  // namespace

void follow(Source source, const FollowOptions& options, feed::Sink& sink, pq::Waiter& waiter) {
  source.address = with_defaults(std::move(source.address));
  LazySession coordinator(source.address, waiter);
  // This first contact is not retried: its failure is more likely a mistake than an outage.
  check_source(coordinator, source);
  const std::set<std::string> topics = identify(source, coordinator, sink);
  std::optional<feed::Bookmark> bookmark =
      sink.recall({source.format.id, source.format.database, source.slot, source.format.prefix,
                   place_of(source, coordinator)});
  if (bookmark) {
    std::erase_if(bookmark->deleted_topics,
                  [&](const auto& name) { return !topics.contains(name); });
  }
  // Without a bookmark, only the user can tell a first run from one whose slot is gone.
  const bool resumes =
      (bookmark || options.start_over) &&
      can_resume(source, bookmark.value_or(feed::Bookmark{.position = {}, .same_source = false}),
                 options.snapshot, options.start_over, coordinator);

  const Surroundings around{source, coordinator, sink, waiter, options.patience, options.drain};
  Follower follower(around);
  try {
    begin_with_retries(around, options.snapshot, options.start_over && !resumes);
    follower.run(resumes && bookmark && bookmark->same_source ? std::optional{bookmark->position}
                                                              : std::nullopt);
    follower.finish(kNever);
  } catch (const program::Stopped&) {
    follower.finish(after(kGrace));
    throw;
  }
}

}  // namespace cleave::stream
