#pragma once

#include <atomic>
#include <deque>

#include "tools/sync/ledger.h"
#include "tools/sync/state.h"
#include "tools/sync/targets.h"

namespace cleave::sync {

// What every part of a running sync shares.
struct Context {
  const Config& config;
  const Targets& targets;
  StateBoard& board;
  bool drain;
  // How long an outage may last. Empty for ever.
  std::optional<Duration> patience;
};

// A full disk passes, and so does a server that is read-only during a failover.
bool is_outage(const Error& error);

// Partitions whose messages are loaded in order, one batch at a time. It lasts for one assignment.
class Pipeline {
 public:
  enum class Phase : std::uint8_t { running, stopped, fenced, retired };

  Pipeline(const Context& context, std::string source, std::string name, Claim claim,
           Positions start);

  const std::string& name() const { return name_; }
  const std::string& topic() const { return claim_.topic(); }
  Phase phase() const { return phase_; }
  Positions committed() const;

  // Commits the batch, or as much as comes before a message that stops the pipeline. Rides out
  // outages. The connection is made when it is needed.
  void load(const Batch& batch, std::optional<pq::Connection>& connection, pq::Waiter& waiter);
  void stop(const Error& cause);
  // Its partitions are no longer this process's.
  void retire() { phase_ = Phase::retired; }

 private:
  struct Link {
    std::optional<pq::Connection>& connection;
    pq::Waiter& waiter;
  };

  void load_or_halve(std::span<const Entry> entries, Link link);
  void commit_patiently(std::span<const Entry> entries, Link link);
  void commit(std::span<const Entry> entries, pq::Connection& connection, pq::Waiter& waiter);
  void count(std::span<const Entry> entries);
  bool end_in(Phase phase);

  const Context& context_;
  std::string source_;
  std::string name_;
  Claim claim_;
  std::atomic<Phase> phase_ = Phase::running;
  mutable std::mutex mutex_;
  Positions committed_;
  // How many more commits delete every key first, since an insert has met a row.
  int wary_for_ = 0;
};

}  // namespace cleave::sync
