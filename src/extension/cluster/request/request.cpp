#include "extension/cluster/request/request.h"

#include "extension/cluster/request/introduction.h"
#include "extension/cluster/request/limits.h"
#include "extension/cluster/snapshot/moment.h"
#include "extension/pg/inlining.h"
#include "extension/pg/names.h"
#include "extension/pg/scope.h"

extern "C" {
#include "access/xact.h"
#include "access/xlog.h"
#include "catalog/namespace.h"
#include "nodes/execnodes.h"
#include "replication/origin.h"
#include "utils/snapmgr.h"
}

namespace cleave::extension {
namespace {

int latest_scopes = 0;
void (*flush_buffered_rows)() = nullptr;

struct Released {
  std::map<NodeId, std::vector<remote::Handle>> handles;
};

auto& released_handles() { return Transaction::part<Released>().handles; }

bool is_mvcc(const SnapshotData* snapshot) {
  return snapshot != nullptr && snapshot->snapshot_type == SNAPSHOT_MVCC;
}

remote::Seeing seeing_for(bool latest) {
  if (latest || latest_scopes > 0) return remote::Seeing::latest;
  return IsolationUsesXactSnapshot() ? remote::Seeing::moment : remote::Seeing::moment_and_met;
}

class QueryView {
 public:
  static inline std::map<const EState*, QueryView*> all;

  // A crosscheck snapshot marks a foreign key's query, which must see the newest rows.
  explicit QueryView(const EState* query)
      : view(query->es_snapshot, query->es_crosscheck_snapshot != nullptr), query_(query) {
    all[query] = this;
  }
  QueryView(const QueryView&) = delete;
  QueryView& operator=(const QueryView&) = delete;
  ~QueryView() { all.erase(query_); }

  View view;

 private:
  const EState* query_;
};

}  // namespace

View::View(CommandId sees_below, remote::Seeing seeing, std::optional<remote::Moment> moment)
    : handle_(new_handle()),
      transaction_(Transaction::serial()),
      sees_below_(sees_below),
      seeing_(seeing),
      moment_(std::move(moment)) {}

View::View(const SnapshotData* snapshot, bool latest)
    : View(is_mvcc(snapshot) ? snapshot->curcid : GetCurrentCommandId(false) + 1,
           seeing_for(latest || !is_mvcc(snapshot)),
           is_mvcc(snapshot) ? std::optional{moment_of(snapshot)} : std::nullopt) {}

View View::of_workers_own(const SnapshotData* snapshot) {
  return {GetCurrentCommandId(false) + 1, seeing_for(false),
          latest_scopes > 0 ? std::optional{moment_of(snapshot)} : std::nullopt};
}

View::~View() {
  for (const NodeId node : nodes_) release_handle(node, handle_, transaction_);
}

View& View::of(EState* query) {
  const auto known = QueryView::all.find(query);
  if (known != QueryView::all.end()) return known->second->view;
  return make_owned_by<QueryView>(query->es_query_cxt, query)->view;
}

void View::use_once(remote::Header& header) const {
  header.sees_below = sees_below_;
  header.seeing = seeing_;
  header.moment = moment_;
}

void View::use_on(NodeId node, remote::Header& header) {
  nodes_.insert(node);
  use_once(header);
  header.snapshot = handle_;
  if (writes_as) header.writes_as = *writes_as;
}

ViewsAreLatest::ViewsAreLatest() { ++latest_scopes; }
ViewsAreLatest::~ViewsAreLatest() { --latest_scopes; }

NodeRequest::NodeRequest(NodeId node, remote::Operation operation) : node_(node) {
  header.operation = operation;
  header.internal = replorigin_session_origin == DoNotReplicateId;
  header.shared = has_stopped_inlining();
  if (operation != remote::Operation::command) {
    header.search_path = namespace_search_path;
    // A superuser's namesake on a worker may be an ordinary role.
    if (!pg_call(superuser)) {
      caller_ = GetUserId();
      header.role = role_name(caller_);
    }
  }
  header.limits = remote::current_limits();
  // A job records its progress here, and that must not outlast the rows on a worker.
  header.synchronous_commit =
      std::max<int>(synchronous_commit, header.internal ? SYNCHRONOUS_COMMIT_LOCAL_FLUSH : 0);
  header.writes_as = header.sees_below = GetCurrentCommandId(false);
}

Reply NodeRequest::send(Access access) {
  if (flush_buffered_rows != nullptr) flush_buffered_rows();
  // So that the next command has another id, and sees what this one wrote or waited for.
  if (access != Access::read) pg_call(GetCurrentCommandId, true);
  return send_through(join(node_, access), access);
}

Reply NodeRequest::send_through(Link& link, Access access) {
  if (caller_ != InvalidOid) introduce(caller_, link);
  if (access != Access::read) take_transaction_id();
  header.access = access;
  header.sent_in = GetCurrentCommandId(false);
  header.sender = own_sender();
  header.released = std::exchange(released_handles()[node_], {});
  std::string bytes;
  bytes.reserve(body.size() + 256);
  header.write(bytes);
  return link.call(bytes += body);
}

remote::Handle new_handle() {
  static std::uint64_t last = 0;
  return remote::Handle{++last};
}

void release_handle(NodeId node, remote::Handle handle, std::uint64_t transaction) {
  if (transaction == Transaction::serial()) released_handles()[node].push_back(handle);
}

BeforeEachRequest::BeforeEachRequest(void (*flush)()) : Assigned(flush_buffered_rows, flush) {}

}  // namespace cleave::extension
