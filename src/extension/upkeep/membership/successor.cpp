#include "extension/upkeep/membership/successor.h"

#include "core/base/prepared_name.h"
#include "extension/cluster/transaction/decision.h"
#include "extension/pg/process/background.h"
#include "extension/pg/spi.h"
#include "extension/upkeep/membership/admission.h"
#include "extension/upkeep/membership/tenure.h"

namespace cleave::extension {
namespace {

// The old address is most often dead, and may not even say so.
constexpr std::chrono::seconds kWaitForOldAddress{2};

Error refusal(const ClusterNode& node) {
  return {sqlstate::kWrongState, "cannot use {}:{} as node {}", node.host, node.port,
          node.id.value()};
}

// A primary at that address, if it answers soon.
Rows ask_briefly(const ClusterNode& node, const Sql& question) {
  const Deadline limit = after(kWaitForOldAddress);
  try {
    pq::Connection server(address_of(node), latch_waiter(), pq::Connection::Unfinished{});
    while (!server.established()) {
      if (Clock::now() >= limit) return {};
      const pq::Watch socket = server.watch();
      latch_waiter().wait({&socket, 1}, limit);
    }
    server.send(question);
    return server.answered(limit) ? server.finish() : Rows{};
  } catch (const Error&) {
    return {};
  }
}

// Open transactions and running jobs would go on writing to the old server. One that refuses this
// coordinator, as the original's workers do a restored one, gives no answer and does not matter.
void require_predecessor_gone(const ClusterNode& before, const ClusterNode& now, Session& server) {
  const Sql identity =
      sql("SELECT (cluster_id, node_id), pg_postmaster_start_time()"
          " FROM cleave_internal.membership");
  const Row successor = server.row(identity);
  for (const Row& old : ask_briefly(before, identity)) {
    if (old.fields()[0] != successor.fields()[0] || old.fields()[1] == successor.fields()[1]) {
      continue;
    }
    throw refusal(now)
        .with_detail("Another server still runs as that node, at {}:{}.", before.host, before.port)
        .with_hint("Stop it first. What is written there from the promotion on is lost.");
  }
}

// One of them may be the cutover that gives the node a shard.
void commit_decided_transactions(Session& server) {
  for (const PreparedName& name : PreparedName::all_in(server)) {
    Decision decision = decision_on(name);
    for (; decision == Decision::awaits_standbys; decision = decision_on(name)) {
      latch_waiter().sleep_until(after(Milliseconds{20}));
    }
    if (decision != Decision::commit) continue;
    try {
      server.execute(sql("COMMIT PREPARED {}", name));
    } catch (const Error& error) {
      // The old address may lead here too, and then the maintenance does the same.
      if (error.state() != sqlstate::kUndefinedObject && error.state() != sqlstate::kWrongState) {
        throw;
      }
    }
  }
}

// The titles of the shards and reference tables that belong on the node.
Sql holdings_of(NodeId node) {
  return sql(
      "SELECT format('shard %s of %s', shard_id, table_name) FROM cleave_internal.shard"
      " JOIN pg_class ON oid = relation WHERE node_id = {}"
      " UNION ALL SELECT 'reference table ' || table_name FROM cleave_internal.reference_table",
      node);
}

void check_holdings(const ClusterNode& node, Session& server, MissingShards missing) {
  auto lacking = catalog_session().values<std::string>(holdings_of(node.id));
  const auto held = server.values<std::string>(holdings_of(node.id));
  const std::set<std::string> present(held.begin(), held.end());
  std::erase_if(lacking, [&](const std::string& title) { return present.contains(title); });
  if (lacking.empty()) return;
  const std::string detail = lacking.size() == 1 ? fmt::format("It lacks {}.", lacking.front())
                                                 : fmt::format("It lacks {}, and {} more.",
                                                               lacking.front(), lacking.size() - 1);
  if (missing == MissingShards::warn) {
    return report(WARNING, fmt::format("{} has lost rows", node.title()), detail);
  }
  throw refusal(node)
      .with_detail("{}", detail)
      .with_hint(
          "Use a standby that had caught up. To go on without those rows, pass force => true.");
}

// A new slot in its place would hide that the client has missed changes.
void name_lost_slots(const ClusterNode& node, Session& server) {
  for (const std::string& slot : catalog_session().values<std::string>(
           sql("SELECT slot_name FROM cleave_internal.spread_slot"))) {
    if (!server.query(sql("SELECT FROM pg_replication_slots WHERE slot_name = {}", Text{slot}))
             .empty()) {
      continue;
    }
    report(WARNING, fmt::format("{} lacks slot \"{}\"", node.title(), slot),
           "Its client gets no further changes from this node, and may have missed some.",
           "Let the client begin anew, or call cleave.spread_slot() to go on without them.");
  }
}

}  // namespace

pq::Connection require_successor(const ClusterNode& before, const ClusterNode& now,
                                 MissingShards missing) {
  require_same_node(now);
  pq::Connection server = connect_unclaimed(now);
  require_predecessor_gone(before, now, server);
  commit_decided_transactions(server);
  check_holdings(now, server, missing);
  name_lost_slots(now, server);
  return server;
}

}  // namespace cleave::extension
