#include "tools/archive/from_publication.h"

#include <utility>

#include "tools/program/report.h"
#include "tools/program/stop.h"
#include "tools/stream/slots.h"

namespace cleave::archive {
namespace {

// A drain, and the end of a snapshot, wait for their last events. So long a lull commits them.
constexpr Milliseconds kLull{50};
constexpr std::chrono::seconds kRememberPeriod{1};

Lsn end_of_wal(Session& node) { return node.value<Lsn>(sql("SELECT pg_current_wal_flush_lsn()")); }

// Tells an idle node from one that is behind, held or away: once its slot has passed where its
// WAL ended at some time, all that it had committed by then is stored.
class NodeWatch {
 public:
  NodeWatch(const pq::Address& address, pq::Waiter& waiter)
      : address_(address), session_(address, waiter) {}

  const pq::Address& address() const { return address_; }

  std::optional<Time> stored_until(const std::string& slot) {
    if (asked_ && stream::slot_position(session_, slot).value_or(Lsn{}) >= end_) {
      stored_until_ = std::exchange(asked_, std::nullopt);
    }
    if (!asked_) {
      const Time time = now();
      end_ = end_of_wal(session_);
      asked_ = time;
    }
    return stored_until_;
  }

 private:
  pq::Address address_;
  stream::LazySession session_;
  Lsn end_;
  std::optional<Time> asked_;
  std::optional<Time> stored_until_;
};

// It is also the stream's waiter, to learn of a stop: the stream then waits for the last commit.
class ArchiveSink final : public feed::Sink, public pq::Waiter {
 public:
  ArchiveSink(Archive& archive, const stream::Source& source, Session& coordinator,
              Duration interval, const stream::FollowOptions& options, pq::Waiter& waiter)
      : archive_(archive),
        source_(source),
        coordinator_(coordinator),
        interval_(interval),
        drain_(options.drain),
        snapshot_(options.snapshot),
        start_over_(options.start_over),
        waiter_(waiter) {}

  void write(const feed::Record& record) override {
    ++written_;
    in_snapshot_ = record.operation == feed::Operation::read;
    const PartitionId node{record.node.value()};
    const Position position{record.commit.value(), record.index};
    Position& stored = archive_.state().positions[node];
    if (position <= stored) return;
    stored = position;
    // A snapshot's events lie just before the start of its slot.
    if (in_snapshot_ && record.node == kCoordinator) archive_.state().reached = position.major + 1;
    // All nodes share files, which keeps a key's events in order when its shard moves.
    const Time time = std::chrono::floor<std::chrono::seconds>(record.time);
    if (archive_.add(
            {record.topic, PartitionId{}, static_cast<Offset>(events_++), record.value, time})) {
      clocks_[node].note(time);
    }
  }

  void send() override {
    if (std::exchange(seen_, written_) != written_) lull_at_ = after(kLull);
    const bool awaited = stopping_ || ((drain_ || in_snapshot_) && Clock::now() >= lull_at_);
    if (archive_.full() || Clock::now() >= commit_at_ || (pending() && awaited)) {
      commit(stopping_ ? std::vector<Progress>{} : progress());
      commit_at_ = after(interval_);
    }
    archive_.register_some();
  }

  std::optional<feed::Bookmark> recall(const feed::StreamName& /*stream*/) override {
    State& state = archive_.state();
    const bool has_slot = stream::slot_exists(coordinator_, source_.slot);
    if (state.reached == 0U) {
      if (has_slot && snapshot_) return feed::Bookmark{};
      if (has_slot && !start_over_) {
        throw Error(stream::kChangesLost, R"(changes may be lost: slot "{}" is older than "{}")",
                    source_.slot, archive_.address())
            .with_detail("The folder lacks whatever was read from the slot before {}.",
                         stream::slot_position(coordinator_, source_.slot).value_or(Lsn{}).text())
            .with_hint(
                "Check --out. Pass --start-over --snapshot to store the rows anew, or only "
                "--start-over to go on from the slot without them.");
      }
      state.reached.reset();
      archive_.commit();
    }
    if (!has_slot &&
        stream::slot_exists(coordinator_, stream::slot_name_for(source_.slot, "unfinished")) &&
        snapshot_) {
      return std::nullopt;
    }
    if (state.reached) return feed::Bookmark{Lsn{*state.reached}};
    if (state.positions.empty()) return std::nullopt;
    // Format 1 does not say how far its slot was confirmed, so only its loss can be noticed.
    return feed::Bookmark{.position = {}, .same_source = false};
  }

  Lsn remember(Lsn position, bool at_once) override {
    std::optional<std::uint64_t>& reached = archive_.state().reached;
    if (position.value() > reached) {
      wanted_ = position;
      // Others' WAL moves the position all the time, and each save is a write to the store.
      if (at_once || !reached || (!pending() && Clock::now() >= remember_at_)) {
        commit({});
        remember_at_ = after(kRememberPeriod);
      }
    }
    return Lsn{reached.value_or(0)};
  }

  bool full() const override { return archive_.full(); }
  Count written() const override { return written_; }
  Count delivered() const override { return delivered_; }

  void wait(std::span<const pq::Watch> sockets, Deadline deadline) override {
    try {
      waiter_.wait(sockets, deadline);
    } catch (const program::Stopped&) {
      stopping_ = true;
      throw;
    }
  }

  // The publication counts as one partition, as far along as its slowest node.
  std::vector<Progress> progress_at(std::optional<Time> time) const {
    return {{PartitionId{}, static_cast<Offset>(events_), time}};
  }

 private:
  void commit(const std::vector<Progress>& progress) {
    std::optional<std::uint64_t>& reached = archive_.state().reached;
    if (wanted_) reached = std::max(reached.value_or(0), wanted_->value());
    // What this commit delivers is to be confirmed without delay.
    if (pending()) remember_at_ = {};
    archive_.commit(progress);
    delivered_ = written_;
  }

  std::vector<Progress> progress() {
    std::optional<Time> earliest = now();
    try {
      for (const auto& [node, address] : stream::nodes_of(coordinator_, source_)) {
        if (watches_.contains(node) && watches_.at(node).address() != address) watches_.erase(node);
        NodeWatch& watch = watches_.try_emplace(node, address, *this).first->second;
        // An empty optional is less than any time.
        earliest = std::min(earliest, std::max(watch.stored_until(source_.slot),
                                               clocks_[PartitionId{node.value()}].advance()));
      }
    } catch (const Error& error) {
      program::report_warning(fmt::format("no folder can be finished now: {}", error.message()));
      earliest.reset();
    }
    return progress_at(earliest);
  }

  Archive& archive_;
  const stream::Source& source_;
  Session& coordinator_;
  Duration interval_;
  bool drain_;
  bool snapshot_;
  bool start_over_;
  pq::Waiter& waiter_;
  // Stands in for Kafka's offset.
  std::uint64_t& events_ = archive_.state().counts["events"];
  std::map<PartitionId, PartitionClock> clocks_;
  std::map<NodeId, NodeWatch> watches_;
  Count written_ = 0;
  Count seen_ = 0;
  Count delivered_ = 0;
  bool in_snapshot_ = false;
  bool stopping_ = false;
  std::optional<Lsn> wanted_;
  Deadline remember_at_{};
  Deadline lull_at_{};
  Deadline commit_at_ = after(interval_);
};

// Events at or below the stored positions are dropped, so these must be of this very history.
void check_continues(const State& state, const stream::Source& source, Session& coordinator,
                     pq::Waiter& waiter) {
  if (state.positions.empty()) return;
  for (const auto& [node, address] : stream::nodes_of(coordinator, source)) {
    const auto stored = state.positions.find(PartitionId{node.value()});
    if (stored == state.positions.end()) continue;
    stream::LazySession session(address, waiter);
    if (end_of_wal(session).value() >= stored->second.major) continue;
    throw Error(sqlstate::kWrongState, "node {} is behind what is archived", node.value())
        .with_detail("It was replaced, or restored from a backup.")
        .with_hint("Choose another --out.");
  }
}

}  // namespace

void archive_publication(stream::Source source, const stream::FollowOptions& options,
                         const Output& output, pq::Waiter& waiter) {
  source.address = stream::with_defaults(std::move(source.address));
  stream::LazySession coordinator(source.address, waiter);
  stream::check_source(coordinator, source);
  Archive archive(output, "slots/" + source.slot, stream::identity_of(coordinator));
  check_continues(archive.state(), source, coordinator, waiter);

  const Time began = now();
  ArchiveSink sink(archive, source, coordinator, output.interval, options, waiter);
  try {
    stream::follow(source, options, sink, sink);
    archive.commit(sink.progress_at(began));
    archive.register_all(waiter);
  } catch (const program::Stopped&) {
    archive.close();
    throw;
  }
  archive.close();
}

}  // namespace cleave::archive
