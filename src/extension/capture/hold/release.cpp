#include "extension/capture/hold/release.h"

#include "core/base/prepared_name.h"
#include "extension/capture/hold/wal.h"
#include "extension/pg/process/background.h"
#include "extension/pg/scope.h"
#include "extension/pg/spi.h"

extern "C" {
#include "access/xact.h"
}

namespace cleave::extension {
namespace {

using HoldId = std::int64_t;

// Some clients confirm only every ten seconds.
constexpr std::chrono::seconds kUsualDelay{15};
constexpr std::chrono::minutes kReminder{5};

Sql readers_query() { return sql("SELECT slot_name, delivered FROM cleave_internal.reader"); }

// One that was just added has no probe yet.
bool is_worker(NodeId node) {
  return catalog_session().value<bool>(
      sql("SELECT EXISTS (SELECT FROM cleave_internal.node WHERE node_id = {})", node));
}

// A slot that has not passed the start of the search keeps the WAL. Where every slot has, the
// position will do as it is.
void find_commits() {
  for (const Row& row : catalog_session().query(
           sql("SELECT DISTINCT made_by::xid, awaited_position, EXISTS (SELECT FROM "
               "pg_replication_slots"
               "  WHERE restart_lsn <= awaited_position AND wal_status <> 'lost')"
               " FROM (SELECT DISTINCT made_by, awaited_position FROM cleave_internal.hold WHERE "
               "awaits_commit) h"))) {
    const Lsn from = row.get<Lsn>(1);
    catalog_session().execute(
        sql("UPDATE cleave_internal.hold SET awaited_position = {}, awaits_commit = false"
            " WHERE awaits_commit AND awaited_position = {}",
            row.get<bool>(2) ? end_of_commit(row.get<TransactionId>(0), from) : from, from));
  }
}

// The worker's rows go first, and only once it has committed them.
void release_on(Probe& worker, const std::vector<HoldId>& ids, const std::vector<Text>& makers) {
  worker.ask(sql("SELECT FROM pg_prepared_xacts WHERE {} AND {} IN ({})",
                 PreparedName::gid_has_transaction(), PreparedName::transaction_of_gid(), makers),
             [&worker, ids](const Rows& undecided) {
               if (!undecided.empty()) return;
               worker.ask(
                   sql("SELECT cleave_internal.release_holds(ARRAY[{}])", ids),
                   [ids](const Rows& /*none*/) { in_transaction([&] { delete_holds(ids); }); });
             });
}

// The node's readers were listed after hold `newest` was made. A slot that is held itself has not
// delivered what lies behind its hold, even if it had nothing to send there.
void release_by(Probes& probes, NodeId node, const Rows& readers, HoldId newest) {
  std::vector<Text> slots;
  std::vector<Lsn> positions;
  for (const Row& reader : readers) {
    slots.push_back({reader.get<std::string>(0)});
    positions.push_back(reader.get<Lsn>(1));
  }
  std::map<NodeId, std::pair<std::vector<HoldId>, std::vector<Text>>> due;
  for (
      const Row& row : catalog_session().query(sql(
          R"(WITH reader (slot, delivered) AS (SELECT * FROM unnest(ARRAY[{}]::name[], ARRAY[{}]::pg_lsn[])),
                   held AS (SELECT slot_name AS slot, min(held_from) AS held_from
                            FROM cleave_internal.hold WHERE node_id = {} GROUP BY 1)
              SELECT node_id, hold_id, made_by FROM cleave_internal.hold WHERE hold_id <= {}
                 AND (node_id = {} AND slot_name NOT IN (SELECT slot FROM reader)
                      OR awaited_node_id = {} AND NOT EXISTS (
                         SELECT FROM reader LEFT JOIN held USING (slot) WHERE slot = awaited_slot_name
                            AND (awaits_commit OR least(delivered, held.held_from) < awaited_position))))",
          slots, positions, node, newest, node, node))) {
    auto& [ids, makers] = due[row.get<NodeId>(0)];
    ids.push_back(row.get<HoldId>(1));
    makers.push_back({row.get<std::string>(2)});
  }
  for (const auto& [held_node, holds] : due) {
    if (const auto worker = probes.find(held_node); worker != probes.end()) {
      release_on(worker->second, holds.first, holds.second);
    } else if (!is_worker(held_node)) {
      delete_holds(holds.first);
    }
  }
}

void name_slow_slots() {
  static Deadline next;
  if (Clock::now() < next) return;
  for (const Row& row : catalog_session().query(
           sql("SELECT awaited_slot_name, awaited_node_id,"
               " string_agg(DISTINCT format('\"%s\" on node %s', slot_name, node_id), ', ')"
               " FROM cleave_internal.hold WHERE since < now() - {} * interval '1s' GROUP BY 1, 2",
               kUsualDelay.count()))) {
    report(WARNING,
           fmt::format("slot \"{}\" on node {} holds up change streams", row.get<std::string>(0),
                       row.get<int>(1)),
           fmt::format("These slots wait for it: {}.", row.get<std::string>(2)),
           "Let its client catch up, or drop the slot if it is no longer used.");
    next = after(kReminder);
  }
}

}  // namespace

bool release_holds(Probes& probes) {
  const Rows nodes = catalog_session().query(
      sql("SELECT node, max(hold_id), max(since) > now() - {} * interval '1s'"
          " FROM cleave_internal.hold, unnest(ARRAY[node_id, awaited_node_id]) node GROUP BY 1",
          kUsualDelay.count()));
  if (nodes.empty()) return false;
  find_commits();
  name_slow_slots();
  // Before any is asked, because a release keeps a probe busy.
  std::set<NodeId> idle;
  for (const auto& [node, probe] : probes) {
    if (probe.is_idle()) idle.insert(node);
  }
  bool recent = false;
  for (const Row& row : nodes) {
    const auto node = row.get<NodeId>(0);
    const auto newest = row.get<HoldId>(1);
    recent |= row.get<bool>(2);
    if (node == kCoordinator) {
      release_by(probes, node, catalog_session().query(readers_query()), newest);
    } else if (!is_worker(node)) {
      release_by(probes, node, {}, newest);
    } else if (idle.contains(node)) {
      probes.at(node).ask(readers_query(), [&probes, node, newest](const Rows& readers) {
        in_transaction([&] { release_by(probes, node, readers, newest); });
      });
    }
  }
  return recent;
}

void delete_holds(const std::vector<HoldId>& ids) {
  const InternalWrites internal;
  catalog_session().execute(sql("DELETE FROM cleave_internal.hold WHERE hold_id IN ({})", ids));
  // A synchronous standby may be the very client that is held.
  set_locally("synchronous_commit", "local");
  pg_call(ForceSyncCommit);
}

void require_not_awaited(const ClusterNode& node) {
  for (const Deadline limit = after(kUsualDelay);;
       latch_waiter().sleep_until(after(Milliseconds{20}))) {
    const auto slots = catalog_session().values<std::string>(sql(
        "SELECT awaited_slot_name FROM cleave_internal.hold WHERE awaited_node_id = {}", node.id));
    if (slots.empty()) return;
    if (Clock::now() < limit) continue;
    throw Error(sqlstate::kInUse, "cannot remove {}", node.title())
        .with_detail("Its slot \"{}\" has changes to deliver that other nodes' slots wait for.",
                     slots.front())
        .with_hint("Let the slot's client catch up, or drop the slot on that node.");
  }
}

void forget_holds_of(NodeId node) {
  catalog_session().execute(sql(
      "DELETE FROM cleave_internal.hold WHERE node_id = {} OR (node_id, awaited_node_id) = (0, {})",
      node, node));
}

}  // namespace cleave::extension
