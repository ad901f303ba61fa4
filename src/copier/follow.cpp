#include "copier/follow.h"

#include <algorithm>
#include <limits>

#include "copier/changes.h"
#include "copier/faults.h"
#include "copier/records.h"
#include "load/follower.h"
#include "program/crew.h"
#include "program/retry.h"

namespace cleave::copier {
namespace {

constexpr Milliseconds kRound{200};
constexpr Lsn kEndOfTime{std::numeric_limits<std::uint64_t>::max()};

void require_slot(const Task& task, NodeId node, Session& source) {
  if (source.value<bool>(sql("SELECT count(*) > 0 FROM pg_replication_slots WHERE slot_name = {}"
                             " AND wal_status IS DISTINCT FROM 'lost'",
                             Text{*task.slot}))) {
    return;
  }
  throw Error(sqlstate::kWrongState,
              R"(changes are lost: node {} has dropped or given up slot "{}")", node.value(),
              *task.slot)
      .with_hint("Remove the task with --drop, empty its targets, and run it again.");
}

// A table that is dropped and made again leaves the publication, and its changes would just cease.
void require_published(const Task& task, Session& coordinator) {
  for (const Table& table : task.tables) {
    if (coordinator.value<bool>(sql(
            "SELECT count(*) = 0 FROM pg_publication p JOIN pg_publication_rel ON prpubid = p.oid"
            " WHERE pubname = {} AND prrelid = to_regclass({})",
            Text{*task.slot}, Text{to_sql(table.source).text()}))) {
      throw Error(sqlstate::kWrongState, "{} is no longer the table that was copied",
                  shown(table.source))
          .with_hint(
              "Remove the task with --drop, drop or empty the target, and copy the table anew.");
    }
  }
}

void follow_node(const Task& task, NodeId node, const pq::Address& address, pq::Waiter& waiter,
                 program::Retry& retry) {
  pq::Connection target = task.connect_to_target(waiter);
  // On the connection that applies, so a dead follower's last commit is over before this goes on.
  const Lease lease = Lease::follower(task.id, node);
  while (!lease.try_take(target)) waiter.sleep_until(after(kRound));
  const Lsn stored = target.value<Lsn>(sql(
      "SELECT coalesce((SELECT lsn FROM cleave_copy.position WHERE (task_id, node_id) = ({}, {})),"
      " '0/0')",
      task.id, node));
  pq::Connection sender = stream::open_session(pq::for_replication(address), waiter);
  stream::check_is_node(sender, node);
  require_slot(task, node, sender);
  // Nobody answers the sender while a batch is applied. Rows that are replicated into the source
  // count.
  sender.execute(sql("SET wal_sender_timeout = 0"));
  if (stream::has_cleave(sender)) sender.execute(sql("SET cleave.cdc_drop_origins = own"));
  pq::ReplicationStream slot(std::move(sender), {*task.slot}, stored,
                             {{"proto_version", "1"}, {"publication_names", *task.slot}});
  load::TableLoader loader(target, waiter, [&](Lsn position) {
    maybe_inject_fault(task.options);
    return sql(
        "INSERT INTO cleave_copy.position VALUES ({}, {}, {})"
        " ON CONFLICT (task_id, node_id) DO UPDATE SET lsn = excluded.lsn",
        task.id, node, position);
  });
  Changes changes(task, target, slot, loader);
  load::Follower follower(changes, loader, stored);
  for (;;) {
    follower.catch_up(kEndOfTime, after(kRound));
    // Commits and confirms what has come, which another node's slot may be held for.
    follower.catch_up(Lsn{}, kNever);
    retry.succeeded();
  }
}

void keep_following(const Task& task, NodeId node, const pq::Address& address, pq::Waiter& waiter) {
  for (program::Retry retry(fmt::format("following node {}", node.value()), task.options.patience);;
       waiter.sleep_until(retry.next_attempt())) {
    try {
      follow_node(task, node, address, waiter, retry);
    } catch (const Error& error) {
      // A worker that is being removed fails in many ways before the coordinator stops listing it.
      const Duration grace = std::chrono::seconds{node == kCoordinator ? 0 : 5};
      retry.failed(error, program::is_transient(error) ? std::nullopt : std::optional{grace});
    }
  }
}

// Whether the slot has passed the end of the WAL as it was at the first call.
bool drained(const Task& task, Session& node, std::optional<Lsn>& end) {
  // Only flushed WAL is sent. Taking a transaction id makes a commit, which gets the rest flushed.
  if (!end)
    end = node.row(sql("SELECT pg_current_wal_insert_lsn(), pg_current_xact_id()")).get<Lsn>(0);
  return node.value<bool>(
      sql("SELECT count(*) > 0 FROM pg_replication_slots WHERE slot_name = {}"
          " AND confirmed_flush_lsn >= {}",
          Text{*task.slot}, *end));
}

}  // namespace

void follow(const Task& task, pq::Waiter& waiter) {
  stream::LazySession coordinator(task.options.from, waiter);
  stream::Nodes followed;
  std::map<NodeId, stream::LazySession> sessions;
  std::map<NodeId, std::optional<Lsn>> ends;
  Ticker survey(std::chrono::seconds{5});
  std::optional<program::Crew> crew(std::in_place);
  for (program::Retry retry("reading the source", task.options.patience);;
       crew->one_returned(waiter, std::max(after(kRound), retry.next_attempt()))) {
    try {
      if (stream::Nodes nodes = task.source_nodes(coordinator); nodes != followed) {
        crew.emplace();
        sessions.clear();
        followed = std::move(nodes);
        for (const auto& entry : followed) {
          sessions.try_emplace(entry.first, entry.second, waiter);
          crew->start([&task, entry](pq::Waiter& own) {
            keep_following(task, entry.first, entry.second, own);
          });
        }
      }
      if (survey.due()) require_published(task, coordinator);
      bool done = task.options.drain;
      for (auto& [node, session] : sessions)
        done &= task.options.drain && drained(task, session, ends[node]);
      if (done) return;
      retry.succeeded();
    } catch (const Error& error) {
      if (!program::is_transient(error)) throw;
      retry.failed(error);
    }
  }
}

}  // namespace cleave::copier
