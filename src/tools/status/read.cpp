#include "tools/status/read.h"

#include "tools/status/coordinator.h"
#include "tools/status/glyphs.h"
#include "tools/status/measure.h"

namespace cleave::status {
namespace {

constexpr int kEndedJobsShown = 5;

void read_database(Session& session, Status& status) {
  const Row row = session.row(sql(R"(
      SELECT current_database(), to_char(now() AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS"Z"'),
             EXISTS (SELECT FROM pg_extension WHERE extname = 'cleave'))"));
  status.database = row.get<std::string>(0);
  status.time = row.get<std::string>(1);
  if (!row.get<bool>(2)) {
    throw Error(sqlstate::kUndefinedObject, "database \"{}\" does not have the cleave extension",
                printable(status.database))
        .with_hint("Name the coordinator's database, or run CREATE EXTENSION cleave in this one.");
  }
}

void read_nodes(Coordinator& coordinator, Status& status) {
  for (const Row& row :
       coordinator.query(sql("SELECT node_id, host, port, weight FROM cleave.nodes ORDER BY 1"))) {
    status.nodes.push_back(
        {row.get<NodeId>(0), row.get<std::string>(1), row.get<int>(2), row.get<double>(3)});
  }
  Node& first = status.nodes.at(0);
  if (first.id != kCoordinator) {
    throw Error(sqlstate::kWrongState, "this server is a worker, node {}", first.id.value())
        .with_hint("Connect to the coordinator.");
  }
  // The view says "localhost", which is true only over there.
  if (!coordinator.host().starts_with('/')) first.host = coordinator.host();
}

void read_jobs(Session& session, Status& status) {
  const Sql statement = sql(R"(
      SELECT job_id, kind, table_name, state, paused,
             finished_at IS NOT NULL, rows_copied, rows_total, lag_bytes, blocked_by, error,
             greatest(0, extract(epoch FROM coalesce(finished_at, now()) - started_at))::bigint
      FROM cleave.jobs job
      WHERE finished_at IS NULL OR blocked_by IS NOT NULL OR job_id IN (
          SELECT job_id FROM cleave.jobs WHERE finished_at IS NOT NULL
          ORDER BY finished_at DESC LIMIT {})
      ORDER BY finished_at DESC NULLS FIRST, job_id)",
                            kEndedJobsShown);
  for (const Row& row : session.query(statement)) {
    status.jobs.push_back({.id = row.get<JobId>(0),
                           .kind = row.get<std::string>(1),
                           .table = row.maybe<std::string>(2),
                           .state = row.get<std::string>(3),
                           .paused = row.get<bool>(4),
                           .ended = row.get<bool>(5),
                           .rows_copied = row.get<std::int64_t>(6),
                           .rows_total = row.maybe<std::int64_t>(7),
                           .lag = row.maybe<std::int64_t>(8),
                           .blocked_by = row.maybe<std::string>(9),
                           .error = row.maybe<std::string>(10),
                           .seconds = row.get<std::int64_t>(11)});
  }
}

void read_held_slots(Session& session, Status& status) {
  for (const Row& row : session.query(sql(R"(
          SELECT node_id, slot_name, awaited_node_id, awaited_slot_name, job_id,
                 greatest(0, extract(epoch FROM now() - since))::bigint
          FROM cleave.held_slots ORDER BY since, 1, 2, 3, 4)"))) {
    status.held_slots.push_back({row.get<NodeId>(0), row.get<std::string>(1), row.get<NodeId>(2),
                                 row.get<std::string>(3), row.maybe<JobId>(4),
                                 row.get<std::int64_t>(5)});
  }
}

void read_queues(Session& session, Status& status) {
  for (const Row& row :
       session.query(sql("SELECT node_id, table_name, batches, rows, bytes, broken_batches, "
                         "last_error FROM cleave.distribution_queue ORDER BY 1, 2"))) {
    status.queues.push_back({row.get<NodeId>(0), row.get<std::string>(1), row.get<std::int64_t>(2),
                             row.get<std::int64_t>(3), row.get<std::int64_t>(4),
                             row.get<std::int64_t>(5), row.maybe<std::string>(6)});
  }
}

}  // namespace

Status read_status(const pq::Address& address, pq::Waiter& waiter) {
  Coordinator coordinator(address, waiter);
  Status status;
  read_database(coordinator, status);
  read_nodes(coordinator, status);
  read_jobs(coordinator, status);
  read_held_slots(coordinator, status);
  read_queues(coordinator, status);
  measure(coordinator, status);
  return status;
}

}  // namespace cleave::status
