#include "extension/upkeep/membership/roles.h"

#include <deque>

#include "extension/catalog/scan.h"
#include "extension/cluster/mirror/object.h"
#include "extension/cluster/request/command.h"
#include "extension/pg/spi.h"
#include "extension/pg/system_row.h"
#include "extension/upkeep/membership/databases.h"
#include "extension/upkeep/membership/errands.h"
#include "extension/upkeep/membership/role_alignment.h"
#include "extension/upkeep/membership/side_commit.h"

extern "C" {
#include "access/xact.h"
#include "catalog/pg_authid.h"
#include "utils/acl.h"
}

namespace cleave::extension {
namespace {

// A server that has workers, and the way to it.
struct WorkerServer {
  WorkerDatabase worker;
  // The transaction's link there must be used if there can be one: it may have made the role, and
  // may go on to need it.
  bool linked;
  // Empty if it is down.
  std::optional<std::string> id{};

  void send(const Sql& statement) const {
    if (linked) return NodeSession(worker.node.id).execute(statement);
    run_at_commit({worker, id.value(), statement});
  }
};

// Each server once, those of the current database first.
class Servers {
 public:
  Servers() {
    const bool may_link = !versions_differ();
    for (const ListedNode& listed : listed_workers()) {
      const bool linked = may_link && listed.database.value() == MyDatabaseId;
      waiting_.insert(linked ? waiting_.begin() : waiting_.end(), {database_on(listed), linked});
    }
  }

  // `visit` gets a session there to read with, or the reason why there is none.
  void each(const std::function<void(const WorkerServer&, Session&)>& visit,
            const std::function<void(const WorkerServer&, const Error&)>& missed) {
    std::set<std::string> seen{catalog_session().value<std::string>(server_id_query())};
    std::set<std::pair<std::string, int>> reached;
    std::map<std::pair<std::string, int>, std::pair<WorkerServer, Error>> down;
    for (; !waiting_.empty(); waiting_.pop_front()) {
      WorkerServer server = waiting_.front();
      const std::pair address{server.worker.node.host, server.worker.node.port};
      const auto failed = down.find(address);
      if (reached.contains(address) ||
          (failed != down.end() && failed->second.second.detail().ends_with("timed out"))) {
        continue;
      }
      std::unique_ptr<Session> session;
      try {
        session = open(server);
        server.id = session->value<std::string>(server_id_query());
      } catch (const Error& error) {
        if (error.state() != sqlstate::kCannotConnect) throw;
        down.try_emplace(address, server, error);
        continue;
      }
      down.erase(address);
      reached.insert(address);
      if (seen.insert(*server.id).second) visit(server, *session);
    }
    for (const auto& [address, failure] : down) missed(failure.first, failure.second);
  }

  // The server may coordinate clusters of its own, whose workers know its roles by their names.
  void add_workers_of(Session& server) {
    for (const Row& row : server.query(directory_query())) {
      waiting_.push_back({{{row.get<NodeId>(2), row.get<std::string>(3), row.get<int>(4), 0},
                           row.get<std::string>(0),
                           row.get<std::string>(1),
                           /*is_ours=*/false},
                          /*linked=*/false});
    }
  }

 private:
  static std::unique_ptr<Session> open(const WorkerServer& server) {
    if (server.linked) return std::make_unique<NodeSession>(server.worker.node.id, Access::read);
    return std::make_unique<pq::Connection>(server.worker.connect());
  }

  std::deque<WorkerServer> waiting_;
};

// A role that is in the way of a rename, or is dropped, may be set aside.
void drop_later_what_is_set_aside(const WorkerServer& server) {
  leave_errand({Errand::Task::align_role, server.worker});
}

}  // namespace

// Requests name their role, so a worker that missed a rename could take one role for another.
void run_rename_role(Statement& statement) {
  const std::string from = statement.tree<RenameStmt>()->subname;
  const std::string to = statement.tree<RenameStmt>()->newname;
  // While the names that they go by still hold.
  std::map<std::pair<std::string, int>, std::vector<Sql>> overdue;
  for (const ListedNode& listed : listed_workers()) {
    const auto [steps, is_new] = overdue.try_emplace({listed.node.host, listed.node.port});
    for (const Errand& errand : is_new ? errands_at(listed.node) : std::vector<Errand>{}) {
      if (errand.task != Errand::Task::align_role || errand.arguments.empty()) continue;
      steps->second.push_back(RoleChange::from(errand.arguments).statement());
    }
  }
  statement.run();
  next_command();
  take_turn_on({AuthIdRelationId, pg_call(get_role_oid, to.c_str(), /*missing_ok=*/false)});
  Servers servers;
  servers.each(
      [&](const WorkerServer& server, Session& session) {
        for (const Sql& step : overdue[{server.worker.node.host, server.worker.node.port}]) {
          server.send(step);
        }
        // An earlier statement of this transaction may have brought the name there unseen.
        if (session.value<bool>(
                sql("SELECT count(*) > 0 FROM pg_roles WHERE rolname = {}", Text{from})) ||
            has_statements_for(*server.id)) {
          servers.add_workers_of(session);
        }
        server.send(role_renaming(from, to));
        drop_later_what_is_set_aside(server);
      },
      [&](const WorkerServer& /*server*/, const Error& error) {
        throw Error(error.state(), "cannot rename role \"{}\" on all workers", from)
            .with_detail("{}: {}", error.message(), error.detail())
            .with_hint("{}", error.hint().empty() ? "Start the node, or remove it from its cluster."
                                                  : error.hint());
      });
}

void claim_roles_on_workers() {
  if (worker_nodes().empty() || listed_cluster(DatabaseId{MyDatabaseId})) return;
  for (const Row& row : catalog_session().query(
           sql("SELECT node_id, rolname, current_database() FROM cleave_internal.mirrored"
               " JOIN cleave_internal.node USING (node_id)"
               " JOIN pg_authid r ON (class, object) = (r.tableoid, r.oid) WHERE created"))) {
    leave_errand(
        {Errand::Task::align_role,
         {find_node(row.get<NodeId>(0)), row.get<std::string>(2), own_identity().value().cluster},
         RoleChange{RoleChange::Aspect::origin, row.get<std::string>(1)}.fields()});
  }
}

// The coordinator checks a statement's rights too, so a worker that is down can be told later.
void run_role_statement(Statement& statement) {
  const RoleSnapshot before;
  statement.run();
  next_command();
  const std::vector<RoleChange> changes = RoleSnapshot().changes_since(before);
  if (changes.empty()) return;
  std::vector<Sql> steps;
  std::ranges::transform(changes, std::back_inserter(steps), &RoleChange::statement);
  Servers().each(
      [&](const WorkerServer& server, Session& /*session*/) {
        for (const Sql& step : steps) server.send(step);
        if (changes.back().aspect == RoleChange::Aspect::existence) {
          drop_later_what_is_set_aside(server);
        }
      },
      [&](const WorkerServer& server, const Error& /*error*/) {
        for (const RoleChange& change : changes) {
          leave_errand({Errand::Task::align_role, server.worker, change.fields()});
        }
      });
}

}  // namespace cleave::extension
