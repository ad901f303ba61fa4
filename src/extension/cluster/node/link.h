#pragma once

#include <deque>

#include "extension/cluster/node/node_wait.h"
#include "extension/cluster/node/nodes.h"

struct pg_result;

namespace cleave::extension {

class Link;

// A request that ends by itself within this time is not worth cancelling.
inline constexpr Milliseconds kGrace{20};

// The answer to something that was sent. It need not be read.
class Reply {
 public:
  // Waits for it, and returns what cleave_internal.serve() returned. Throws the worker's error,
  // which may also be that of an earlier request.
  std::string_view bytes() const;
  void wait() const { bytes(); }

  // These tell what has come so far. None holds if the connection was lost first.
  bool has_succeeded() const;
  // Whether the worker has said that the request failed, and so has committed nothing.
  bool is_refused() const;
  bool has_failed_with(SqlState state) const;
  // For a request that has succeeded, although its link was closed before it said so.
  void supply(std::string bytes) const;

 private:
  friend class Link;
  struct State;

  Reply(Link& link, std::shared_ptr<State> state) : link_(&link), state_(std::move(state)) {}

  Link* link_;
  std::shared_ptr<State> state_;
};

// A backend's one connection to a worker. Requests are pipelined, and answered in order.
// Its application name is "cleave PID", after the backend.
class Link {
 public:
  explicit Link(ClusterNode node);

  const ClusterNode& node() const { return node_; }
  // The worker's name for this link: see transaction/ticket.h.
  std::int64_t ticket() const { return ticket_; }
  // False once the connection is lost. Notices a server that has said goodbye.
  bool is_alive();
  bool is_busy() const { return !waiting_.empty(); }

  // Goes out with the next request, which fails if this does.
  void prefix(const Sql& statement);
  Reply send(const Sql& statement);
  // Calls cleave_internal.serve().
  Reply call(std::string_view request);

  // Waits for all that was sent, and throws the first error.
  void settle();
  // The same with interrupts held. Throws an Error if one is pending, and none of the worker's.
  void settle_until_interrupted();
  // The same for a transaction's clean-up, which throws no Error.
  // Returns whether all was answered without an error before the deadline, or the waiter gave up.
  bool settle_quietly(Deadline deadline, pq::Waiter& waiter = pq::plain_waiter());
  // The errors of what was sent so far do not fail later requests.
  void forgive();

  // Closes the link if the worker does not take the request soon.
  void cancel();
  // Closes the link, and hardly waits for the worker to take a cancel.
  void abandon();
  void close();

 private:
  friend class Reply;

  Reply finish_request(int sent);
  bool receive_one(Deadline deadline, pq::Waiter& waiter);
  void await(const Reply::State& state);
  [[noreturn]] void lose();

  ClusterNode node_;
  std::optional<pq::Connection> connection_;
  std::int64_t ticket_ = 0;
  // How many statements wait to go out with the next request.
  int prefixed_ = 0;
  AnswerEvents answer_;
  std::deque<std::shared_ptr<Reply::State>> waiting_;
};

}  // namespace cleave::extension
