#pragma once

#include <deque>

#include "extension/cluster/node/node_wait.h"
#include "extension/cluster/node/nodes.h"

struct pg_result;

namespace cleave::extension {

class Link;

// The answer to something that was sent. It need not be read.
class Reply {
 public:
  // Waits for it, and returns what cleave_internal.serve() returned. Throws the worker's error,
  // which may also be that of an earlier request.
  std::string_view bytes() const;
  void wait() const { bytes(); }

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
  // The same for a transaction's clean-up: it cannot be interrupted and does not throw.
  // Returns whether all was answered without an error by the deadline.
  bool settle_quietly(Deadline deadline);
  // Closes the link if the worker does not take the request soon.
  void cancel();
  void close();

 private:
  friend class Reply;

  Reply finish_request(int sent);
  bool receive_one(Deadline deadline, pq::Waiter& waiter);
  void await(const Reply::State& state);
  [[noreturn]] void lose();

  ClusterNode node_;
  std::optional<pq::Connection> connection_;
  AnswerEvents answer_;
  std::deque<std::shared_ptr<Reply::State>> waiting_;
};

}  // namespace cleave::extension
