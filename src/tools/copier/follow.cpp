#include "tools/copier/follow.h"

#include <algorithm>
#include <limits>

#include "core/load/follower.h"
#include "tools/copier/changes.h"
#include "tools/copier/position.h"
#include "tools/copier/publication.h"
#include "tools/copier/records.h"
#include "tools/program/crew.h"
#include "tools/program/retry.h"
#include "tools/stream/slot_reader.h"

namespace cleave::copier {
namespace {

constexpr Milliseconds kRound{200};
// Storing a position writes WAL, which is a new position if both ends are on one server.
constexpr Milliseconds kIdleStorePeriod{1000};
constexpr Lsn kEndOfTime{std::numeric_limits<std::uint64_t>::max()};

void follow_node(const Task& task, NodeId node, const pq::Address& address, pq::Waiter& waiter,
                 program::Retry& retry) {
  pq::Connection target = task.connect_to_target(waiter);
  // On the connection that applies, so a dead follower's last commit is over before this goes on.
  const Lease lease = Lease::follower(task.id, node);
  while (!lease.try_take(target)) waiter.sleep_until(after(kRound));
  pq::Connection sender = stream::open_session(pq::for_replication(address), waiter);
  stream::check_is_node(sender, node);
  stream::LazySession coordinator(task.options.from, waiter);
  stream::LazySession catalog(address, waiter);
  const Position position = read_position(task, node, target);
  // Nobody answers the sender while a batch is applied. Rows that are replicated into the source
  // count.
  const Sql settings =
      sql("SET wal_sender_timeout = 0; {}",
          stream::has_cleave(sender) ? sql("SET cleave.cdc_drop_origins = own") : Sql{});
  stream::SlotReader slot(
      {.address = address,
       .slot = *task.slot,
       .publication = *task.slot,
       .start = position.stored,
       .confirmed = position.bounds_slot ? std::optional{position.stored} : std::nullopt,
       .remedy = std::string(kStartOverHint),
       .settings = settings},
      std::move(sender), catalog, waiter);
  const Lsn stored = std::max(position.stored, slot.resumed_at());
  if (!position.bounds_slot) target.execute(store_position(task, node, stored));
  Applier applier(task, node, coordinator, target, waiter, stored);
  std::optional<PartitionAudit> audit;
  if (node == kCoordinator) audit.emplace(task, coordinator, target, applier, waiter);
  Changes changes(task, catalog, slot, applier, audit ? &*audit : nullptr);
  load::Follower follower(changes, applier, stored);
  Ticker idle(task.options.drain ? kRound : kIdleStorePeriod);
  for (;;) {
    follower.catch_up(kEndOfTime, after(kRound));
    // Commits and confirms what has come, which another node's slot may be held for.
    follower.catch_up(Lsn{}, kNever);
    if (audit) audit->step(follower.loaded());
    if (idle.due()) {
      applier.pass(follower.loaded());
      changes.confirm(follower.loaded());
    }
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

// Whether the target and the slot have passed the end of the WAL as it was at the first call. The
// slot alone may be there because it was made again.
bool drained(const Task& task, NodeId id, Session& node, Session& target, std::optional<Lsn>& end) {
  if (!end) end = stream::drain_point(node);
  return read_position(task, id, target).stored >= *end &&
         node.value<bool>(sql("SELECT count(*) > 0 FROM pg_replication_slots WHERE slot_name = {}"
                              " AND confirmed_flush_lsn >= {}",
                              Text{*task.slot}, *end));
}

}  // namespace

void follow(const Task& task, pq::Waiter& waiter) {
  stream::LazySession coordinator(task.options.from, waiter);
  stream::LazySession target(task.options.to, waiter);
  bool recorded = false;
  stream::Nodes followed;
  std::map<NodeId, stream::LazySession> sessions;
  std::map<NodeId, std::optional<Lsn>> ends;
  Ticker survey(std::chrono::seconds{2});
  std::optional<program::Crew> crew(std::in_place);
  for (program::Retry retry("reading the source", task.options.patience);;
       crew->one_returned(waiter, std::max(after(kRound), retry.next_attempt()))) {
    try {
      if (!recorded) {
        record_publication(task, coordinator, target, /*anew=*/false);
        record_layouts(task, coordinator, target, /*anew=*/false, waiter);
      }
      // Before any slot moves, so that a task that has stopped stays where it was.
      if (survey.due() || !recorded) check_publication(task, coordinator, target);
      recorded = true;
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
      bool done = task.options.drain;
      for (auto& [node, session] : sessions)
        done &= task.options.drain && drained(task, node, session, target, ends[node]);
      if (done && layouts_are_recorded(task, coordinator, target, waiter))
        return check_publication(task, coordinator, target);
      retry.succeeded();
    } catch (const Error& error) {
      if (!program::is_transient(error)) throw;
      retry.failed(error);
    }
  }
}

}  // namespace cleave::copier
