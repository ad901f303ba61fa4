#pragma once

#include "extension/cluster/node/protocol.h"
#include "extension/cluster/transaction/transaction.h"
#include "extension/pg/scope.h"

struct EState;
struct SnapshotData;

namespace cleave::extension {

// What a reader sees on workers: what its snapshot here sees, of other transactions and of its own.
class View {
 public:
  // The snapshot must stay registered or active. One that is null or not MVCC stands for all that
  // is committed and all of this transaction.
  explicit View(const SnapshotData* snapshot, bool latest = false);
  // For a job, whose transaction has imported one of the worker's own snapshots.
  static View of_workers_own(const SnapshotData* snapshot);

  View(const View&) = delete;
  View& operator=(const View&) = delete;
  ~View();

  // The view of a running query, which ends with it.
  static View& of(EState* query);

  // For one request, which leaves nothing on the node.
  void use_once(remote::Header& header) const;
  void use_on(NodeId node, remote::Header& header);
  // The command id under which the query writes. By default that of the current command.
  std::optional<CommandId> writes_as;

 private:
  View(CommandId sees_below, remote::Seeing seeing, std::optional<remote::Moment> moment);

  remote::Handle handle_;
  std::uint64_t transaction_;
  CommandId sees_below_;
  remote::Seeing seeing_;
  std::optional<remote::Moment> moment_;
  std::set<NodeId> nodes_;
};

// In this scope every new view shows what is committed now, as DDL needs when it validates rows.
class ViewsAreLatest {
 public:
  ViewsAreLatest();
  ViewsAreLatest(const ViewsAreLatest&) = delete;
  ViewsAreLatest& operator=(const ViewsAreLatest&) = delete;
  ~ViewsAreLatest();
};

// A request being written. A command runs as the superuser unless its header is given a role, and
// anything else as the current role.
class NodeRequest {
 public:
  NodeRequest(NodeId node, remote::Operation operation);

  remote::Header header;
  std::string body;

  template <class... Fields>
  NodeRequest& add(const Fields&... fields) {
    (remote::put(body, fields), ...);
    return *this;
  }

  Reply send(Access access);
  Reply send_through(Link& link, Access access);

 private:
  NodeId node_;
  // InvalidOid if the node needs no role for it.
  Oid caller_ = InvalidOid;
};

remote::Handle new_handle();
// Tells the node with the next request, unless the transaction has ended.
void release_handle(NodeId node, remote::Handle handle, std::uint64_t transaction);

// In this scope the function runs before any request is sent, so that rows which were held back go
// first.
class BeforeEachRequest : Assigned<void (*)()> {
 public:
  explicit BeforeEachRequest(void (*flush)());
};

}  // namespace cleave::extension
