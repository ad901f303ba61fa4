#include "driver/watch.h"

#include "core/job/errors.h"

namespace cleave::driver {
namespace {

constexpr std::uint64_t kMegabyte = std::uint64_t{1} << 20U;
// Reporting a figure writes WAL, so an exact one would never come to rest.
constexpr std::uint64_t kLagUnit = std::uint64_t{64} << 10U;

Error lost_slot(NodeId node) {
  return Error(sqlstate::kSlotLost, "the job's replication slot on node {} is lost", node.value())
      .with_detail(
          "It was dropped, needed more WAL than max_slot_wal_keep_size allows, or rested for "
          "idle_replication_slot_timeout. The table is unharmed.")
      .with_hint("Raise max_slot_wal_keep_size on that node, or move fewer rows in one job.");
}

void require_room(Run& run, NodeId node, std::uint64_t free_bytes) {
  if (free_bytes >= run.settings().min_free_bytes) return;
  throw Error(sqlstate::kDiskFull, "node {} is running out of disk space", node.value())
      .with_detail("{} MB are free, less than cleave.min_free_space. The table is unharmed.",
                   free_bytes / kMegabyte)
      .with_hint(
          "Make room for a second copy of the rows that move, and for the WAL written meanwhile.");
}

// Nothing reads the slot during the copy. Advancing it to where it is counts as a use.
void keep_slot_from_idling(Run& run, NodeId node) {
  run.session_on(node).execute(sql(
      R"(SELECT pg_replication_slot_advance(slot_name, confirmed_flush_lsn)
         FROM pg_replication_slots s,
              CAST(nullif(current_setting('idle_replication_slot_timeout', true), '0') AS interval) timeout
         WHERE slot_name = {} AND NOT active AND wal_status <> 'lost' AND confirmed_flush_lsn IS NOT NULL
           AND (to_jsonb(s) ->> 'inactive_since')::timestamptz < now() - timeout / 4)",
      Text{run.slot_on(node)}));
}

}  // namespace

void watch_nodes(Run& run) {
  std::uint64_t behind = 0;
  for (const NodeId node : run.nodes()) {
    const Row row = run.session_on(node).row(sql(
        "SELECT cleave_internal.free_space({}), pg_current_wal_flush_lsn(), wal_status = 'lost',"
        " confirmed_flush_lsn FROM (SELECT) AS one LEFT JOIN pg_replication_slots ON slot_name = "
        "{}",
        run.job(), Text{run.slot_on(node)}));
    require_room(run, node, row.get<std::uint64_t>(0));
    if (row.maybe<bool>(2) == true && run.relies_on_slots()) throw lost_slot(node);
    keep_slot_from_idling(run, node);
    const auto end = row.get<Lsn>(1);
    run.lag_on(node).note_end_of_wal(end);
    behind += row.maybe<Lsn>(3).value_or(end).bytes_behind(end);
  }
  if (run.is_paused() || run.state() < job::State::catching_up) {
    run.progress().lag_bytes = behind / kLagUnit * kLagUnit;
  }
}

// Slots are not in backups, nor on a standby that was promoted.
void require_slot(Run& run, NodeId node) {
  if (run.session_on(node)
          .query(
              sql("SELECT FROM pg_replication_slots WHERE slot_name = {} AND wal_status <> 'lost'",
                  Text{run.slot_on(node)}))
          .empty()) {
    throw lost_slot(node);
  }
}

}  // namespace cleave::driver
