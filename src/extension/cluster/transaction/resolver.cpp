#include "extension/cluster/transaction/resolver.h"

#include "extension/catalog/scan.h"
#include "extension/cluster/node/identity.h"
#include "extension/cluster/transaction/decision.h"
#include "extension/pg/process/background.h"
#include "extension/pg/spi.h"

namespace cleave::extension {
namespace {

void resolve(Probe& probe, const PreparedName& name, bool is_member) {
  const Decision decision = decision_on(name);
  const bool commits = decision == Decision::commit;
  if (!commits && (decision != Decision::roll_back || !is_member)) return;
  const std::string done =
      fmt::format("{} transaction {} on {}", commits ? "committed" : "rolled back", name.text(),
                  probe.node().title());
  // Most often the backend has completed it since it was listed.
  probe.ask(sql("SELECT FROM pg_prepared_xacts WHERE gid = {}", name),
            [&probe, name, commits, done](const Rows& still_there) {
              if (still_there.empty()) return;
              probe.ask(
                  commits ? sql("COMMIT PREPARED {}", name) : sql("ROLLBACK PREPARED {}", name),
                  [done](const Rows& /*none*/) { report(LOG, done); },
                  {kCompletedByAnother, kBeingCompletedByAnother});
            });
}

// A transaction was prepared before its record was committed. So if the record is older than the
// list and the transaction is not on it, the worker has committed.
void forget_completed(NodeId node, const Text& snapshot_before_list,
                      const std::vector<PreparedName>& listed) {
  catalog_session().execute(
      sql("DELETE FROM cleave_internal.commit_record WHERE node_id = {}"
          " AND pg_visible_in_snapshot({}::xid8, {})"
          " AND gid <> ALL (ARRAY[{}]::text[])",
          node, PreparedName::transaction_of_gid(), snapshot_before_list, listed));
  if (versions_differ()) return;
  catalog_session().execute(
      sql("DELETE FROM cleave_internal.job_swap s USING cleave_internal.job j"
          " WHERE s.job_id = j.job_id AND state = 'done' AND made_by::text NOT IN"
          " (SELECT {} FROM cleave_internal.commit_record)",
          PreparedName::transaction_of_gid()));
}

}  // namespace

void resolve_prepared_transactions(Probe& probe) {
  const Text snapshot{catalog_session().value<std::string>(sql("SELECT pg_current_snapshot()"))};
  // A worker that is just joining is no member until its first transaction is committed.
  const Sql listing =
      sql("SELECT EXISTS (SELECT FROM cleave_internal.membership WHERE cluster_id = {} AND node_id "
          "= {}), gid"
          " FROM (SELECT) AS at_least_one_row LEFT JOIN pg_prepared_xacts"
          " ON database = current_database() AND {}",
          Text{own_identity().value().cluster}, probe.node().id, PreparedName::matches_gid());
  probe.ask(listing, [&probe, snapshot](const Rows& rows) {
    const bool is_member = rows.at(0).get<bool>(0);
    std::vector<PreparedName> names;
    for (const Row& row : rows) {
      if (const auto name = PreparedName::parse(row.maybe<std::string>(1).value_or("")))
        names.push_back(*name);
    }
    in_transaction([&] {
      if (!extension_installed()) return;
      for (const PreparedName& name : names) resolve(probe, name, is_member);
      if (is_member) forget_completed(probe.node().id, snapshot, names);
    });
  });
}

}  // namespace cleave::extension
