#include "extension/capture/publication/copies.h"

#include "extension/cluster/mirror/needs.h"
#include "extension/cluster/mirror/stand_ins.h"
#include "extension/cluster/request/command.h"
#include "extension/pg/invalidation.h"
#include "extension/pg/names.h"
#include "extension/pg/process/background.h"
#include "extension/pg/scope.h"
#include "extension/pg/spi.h"

extern "C" {
#include "access/xact.h"
#include "catalog/pg_namespace.h"
#include "utils/syscache.h"
}

namespace cleave::extension {
namespace {

struct State {
  std::optional<Text> json;
  Text digest;
  // The workers that were last given another state.
  std::set<NodeId> behind;
};

State read_state() {
  State state;
  if (!catalog_session().value<bool>(
          sql("SELECT EXISTS (SELECT FROM pg_publication)"
              " OR EXISTS (SELECT FROM cleave_internal.publications_sent)"))) {
    return state;
  }
  const Row row = catalog_session().row(
      sql("SELECT state, coalesce(encode(sha256(textsend(state::text)), 'hex'), '')"
          " FROM cleave_internal.publication_state() state"));
  if (const auto json = row.maybe<std::string>(0)) state.json = Text{*json};
  state.digest = {row.get<std::string>(1)};
  for (const NodeId node : catalog_session().values<NodeId>(sql(
           "SELECT node_id FROM cleave_internal.node LEFT JOIN cleave_internal.publications_sent"
           " USING (node_id) WHERE coalesce(digest, '') <> {}",
           state.digest))) {
    state.behind.insert(node);
  }
  return state;
}

void send(NodeId node, const State& state) {
  const InternalWrites internal;
  for (const Oid id : catalog_session().values<Oid>(sql(
           "SELECT oid FROM pg_namespace n WHERE nspname IN (SELECT schema_name FROM"
           " jsonb_to_recordset({}::jsonb -> 'tables') AS (schema_name name)) AND NOT EXISTS "
           "(SELECT FROM"
           " cleave_internal.mirrored WHERE (class, object, node_id) = (n.tableoid, n.oid, {}))",
           state.json, node))) {
    const Object schema{NamespaceRelationId, id};
    std::vector<Object> objects = needs_of(schema);
    objects.push_back(schema);
    provide(node, objects);
  }
  for (const Row& row : catalog_session().query(sql(
           "SELECT DISTINCT o.* FROM pg_publication_rel, cleave_internal.objects_in(prqual) o"))) {
    const Object in_filter{row.get<Oid>(0), row.get<Oid>(1)};
    std::vector<Object> objects = needs_of(in_filter);
    objects.push_back(in_filter);
    provide(node, objects);
  }
  NodeSession(node).execute(sql("SELECT cleave_internal.follow_publications({}, {})", state.json,
                                Text{find_node(node).title()}));
  catalog_session().execute(
      sql("DELETE FROM cleave_internal.publications_sent WHERE node_id = {}", node));
  if (!state.json) return;
  catalog_session().execute(
      sql("INSERT INTO cleave_internal.publications_sent VALUES ({}, {})", node, state.digest));
}

// Returns whether every worker is up to date.
bool send_where(const std::function<bool(NodeId)>& is_due, bool wait) {
  if (worker_nodes().empty()) return true;
  const std::set<NodeId> behind = read_state().behind;
  std::set<NodeId> due;
  std::ranges::copy_if(behind, std::inserter(due, due.end()), is_due);
  if (due.empty() || !lock_publication_copies(ExclusiveLock, wait)) return behind.empty();
  State state = read_state();
  for (const NodeId node : due) {
    if (state.behind.erase(node) != 0) send(node, state);
  }
  return state.behind.empty();
}

bool is_reachable(NodeId node) {
  try {
    join(node, Access::read);
    return true;
  } catch (const Error& error) {
    if (error.state() != sqlstate::kCannotConnect) throw;
    return false;
  }
}

}  // namespace

void send_publications(const std::set<NodeId>& nodes) {
  if (!nodes.empty()) send_where([&](NodeId node) { return nodes.contains(node); }, /*wait=*/true);
}

void send_publications() {
  send_where([](NodeId /*node*/) { return true; }, /*wait=*/true);
}

void offer_publications() { send_where(is_reachable, /*wait=*/false); }

// Also mends what two transactions, neither seeing the other, have left out between them.
void complete_publications(const Probes& probes) {
  constexpr int kRestPerWork = 20;
  constexpr std::chrono::seconds kRestAfterFailure{5};
  static Deadline next;
  static CatalogWatch watch{RELOID, PUBLICATIONOID, PUBLICATIONRELMAP, PUBLICATIONNAMESPACEMAP};
  static std::uint64_t completed = 0;
  const Deadline start = Clock::now();
  if (start < next || std::exchange(completed, watch.version()) == watch.version()) return;
  try {
    in_transaction([&] {
      const ActAs superuser = ActAs::superuser();
      set_locally("lock_timeout", "100");
      const auto is_up = [&](NodeId node) {
        return probes.contains(node) && probes.at(node).is_responsive(std::chrono::seconds{1});
      };
      if (!send_where(is_up, /*wait=*/false)) watch.note_change();
    });
    next = after(std::min<Duration>(kRestPerWork * (Clock::now() - start), kRestAfterFailure));
  } catch (const Error& error) {
    report(LOG, "cleave could not bring the workers' publications up to date, and will try again",
           error.message());
    watch.note_change();
    next = after(kRestAfterFailure);
  }
}

void republish(NodeId node) {
  NodeSession(node).execute(sql("SELECT cleave_internal.republish()"));
}

void withdraw_publications(NodeId node) {
  lock_publication_copies(ExclusiveLock, /*wait=*/true);
  send(node, {});
}

}  // namespace cleave::extension
