#pragma once

#include "extension/cluster/request/request.h"
#include "extension/pg/tuple/codec.h"

namespace cleave::extension {

// One SELECT, INSERT, UPDATE or DELETE that names shards and reference tables as a worker has
// them. It is parsed there as the superuser, with only system names visible, and runs as the
// current role with no check of privileges or row security: the coordinator does those.
// The worker keeps its plan, which is generic, for as long as the same text comes.
struct RemoteQuery {
  Sql text;
  // Of $1, $2 and so on. A type that is not built in must exist on the node.
  std::vector<Oid> parameter_types;
  std::vector<Oid> result_types;
  Access access = Access::read;
  // Whether no row can make it fail. Otherwise only what is asked for is fetched, because an error
  // in rows that nobody reads would still abort the transaction on the worker.
  bool may_run_ahead = false;
};

// A query's rows, fetched in batches of bounded size. Several can be open on a node at once.
class RemoteCursor {
 public:
  enum class Commit : std::uint8_t {
    with_transaction,
    // In the same round trip, if link_for_lone_request() allows it. The caller vouches that the
    // query is all that its transaction does. The result comes in one batch.
    at_once,
  };

  // Sends the query and returns. The view must outlive the cursor's first row.
  RemoteCursor(NodeId node, const RemoteQuery& query, const RowValues& parameters, View& view,
               Commit commit = Commit::with_transaction);
  RemoteCursor(const RemoteCursor&) = delete;
  RemoteCursor& operator=(const RemoteCursor&) = delete;
  ~RemoteCursor();

  // Values are allocated in the current memory context. False after the last row.
  bool next(RowValues& row);
  // How many rows the statement wrote; valid once next() has returned false.
  std::uint64_t processed() const { return processed_; }

 private:
  void open_batch();

  NodeId node_;
  remote::Handle handle_;
  std::uint64_t transaction_;
  // The subtransaction level at which batches are fetched ahead; zero for none.
  int ahead_level_;
  bool fetches_lock_;
  RowCodec results_;
  std::optional<Reply> current_;
  std::optional<Reply> ahead_;
  ByteReader rows_{{}};
  bool more_ = true;
  bool is_first_ = true;
  std::uint64_t processed_ = 0;
};

}  // namespace cleave::extension
