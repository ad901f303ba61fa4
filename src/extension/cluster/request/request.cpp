#include "extension/cluster/request/request.h"

#include "extension/cluster/request/introduction.h"
#include "extension/cluster/request/limits.h"
#include "extension/pg/inlining.h"
#include "extension/pg/names.h"
#include "extension/pg/scope.h"

extern "C" {
#include "access/xact.h"
#include "catalog/namespace.h"
#include "nodes/execnodes.h"
#include "replication/origin.h"
}

namespace cleave::extension {
namespace {

int latest_scopes = 0;
void (*flush_buffered_rows)() = nullptr;

struct Released {
  std::map<NodeId, std::vector<remote::Handle>> handles;
};

auto& released_handles() { return Transaction::part<Released>().handles; }

class QueryView {
 public:
  static inline std::map<const EState*, QueryView*> all;

  // A crosscheck snapshot marks a foreign key's query, which must see the newest rows.
  explicit QueryView(const EState* query)
      : view(query->es_snapshot->curcid, query->es_crosscheck_snapshot != nullptr), query_(query) {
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

View::View(CommandId sees_below, bool latest)
    : handle_(new_handle()),
      transaction_(Transaction::serial()),
      sees_below_(sees_below),
      latest_(latest || latest_scopes > 0) {}

View::~View() {
  for (const NodeId node : nodes_) release_handle(node, handle_, transaction_);
}

View& View::of(EState* query) {
  const auto known = QueryView::all.find(query);
  if (known != QueryView::all.end()) return known->second->view;
  return make_owned_by<QueryView>(query->es_query_cxt, query)->view;
}

void View::use_on(NodeId node, remote::Header& header) {
  nodes_.insert(node);
  header.snapshot = handle_;
  header.sees_below = sees_below_;
  header.latest = latest_;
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
  // So that the next command has another id, and sees what this one wrote.
  if (access == Access::write) pg_call(GetCurrentCommandId, true);
  return send_through(join(node_, access));
}

Reply NodeRequest::send_through(Link& link) {
  if (caller_ != InvalidOid) introduce(caller_, link);
  header.released = std::exchange(released_handles()[node_], {});
  std::string bytes;
  bytes.reserve(body.size() + 128);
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
