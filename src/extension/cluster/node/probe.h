#pragma once

#include <deque>

#include "extension/cluster/node/nodes.h"

namespace cleave::extension {

// The maintenance's connection to a worker. It never waits, so that a worker that is down or slow
// holds up no other, and it reconnects by itself.
class Probe {
 public:
  using Handler = std::function<void(const Rows&)>;

  const ClusterNode& node() const { return node_; }
  // Follows a change of the node's address or of the credentials. Needs a transaction.
  void aim_at(const ClusterNode& node);

  // Whether it is connected, and has left no question unanswered for that long.
  bool is_responsive(Duration patience) const {
    return established_ &&
           (questions_.empty() || Clock::now() < questions_.front().asked + patience);
  }
  bool is_idle() const { return established_ && questions_.empty(); }
  // The handler runs in a later advance(), unless the statement fails or the connection is lost.
  // A failure drops the connection and the later questions too, unless it is a harmless one.
  void ask(Sql statement, Handler handler, std::vector<SqlState> harmless = {});
  // Runs in advance() whenever the connection has been made.
  std::function<void(Probe&)> on_connect;

  // Does what can be done without waiting. Call it outside a transaction.
  void advance();
  // What to wait for before the next advance().
  std::optional<pq::Watch> watch() const;
  Deadline due() const;

 private:
  struct Question {
    Sql statement;
    Handler handler;
    std::vector<SqlState> harmless;
    Deadline asked;
  };

  std::optional<Rows> next_answer();
  void disconnect();

  ClusterNode node_{};
  pq::Address address_;
  std::optional<pq::Connection> connection_;
  bool established_ = false;
  Deadline next_attempt_;
  // So that a lasting failure is logged once.
  std::string last_failure_;
  std::deque<Question> questions_;
};

using Probes = std::map<NodeId, Probe>;

// Waits until a probe has something to do, at most until the deadline, and advances them all.
void attend(Probes& probes, Deadline deadline);

}  // namespace cleave::extension
