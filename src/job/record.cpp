#include "job/record.h"

namespace cleave::job {
namespace {

Text text_of(State state) { return {std::string{name_of(state)}}; }

std::optional<Text> text_or_null(std::string_view text) {
  if (text.empty()) return std::nullopt;
  return Text{std::string{text}};
}

}  // namespace

Status Record::read() const {
  const Rows rows = session_->query(
      sql("SELECT state, may_cut_over, rows_copied, rows_total, lag_bytes, blocked_by,"
          " max_workers, max_copy_rate_kb, cutover_lock_timeout_ms,"
          " error_code, error, coalesce(error_detail, ''), coalesce(error_hint, '')"
          " FROM cleave_internal.job WHERE job_id = {}",
          job_));
  if (rows.empty()) {
    throw Error(sqlstate::kUndefinedObject, "job {} does not exist", job_.value())
        .with_hint("The view cleave.jobs lists the jobs.");
  }
  const Row& row = rows.front();
  Status status{.state = state_named(row.get<std::string>(0)),
                .may_cut_over = row.get<bool>(1),
                .progress = {row.get<std::int64_t>(2), row.maybe<std::int64_t>(3),
                             row.maybe<std::uint64_t>(4), row.maybe<std::string>(5)},
                .pinned = {row.maybe<int>(6), row.maybe<int>(7), row.maybe<int>(8)},
                .error = std::nullopt};
  if (const auto code = row.maybe<std::string>(9)) {
    status.error = Error(SqlState{*code}, "{}", row.get<std::string>(10))
                       .with_detail("{}", row.get<std::string>(11))
                       .with_hint("{}", row.get<std::string>(12));
  }
  return status;
}

void Record::enter(State state) const { update(sql("state = {}", text_of(state))); }

void Record::report(const Progress& progress) const {
  update(sql("rows_copied = {}, rows_total = {}, lag_bytes = {}, blocked_by = {}",
             progress.rows_copied, progress.rows_total, progress.lag_bytes,
             text_or_null(progress.blocked_by.value_or(""))));
}

void Record::report_pause(std::chrono::duration<double, std::milli> pause) const {
  update(sql("pause_ms = round({}, 1)", pause.count()));
}

void Record::allow_cutover() const { update(sql("may_cut_over = true")); }

void Record::decide(State outcome, const std::optional<Error>& error) const {
  const Sql cause =
      !error ? sql("NULL, NULL, NULL, NULL")
             : sql("{}, {}, {}, {}", text_or_null(error->state().text()), Text{error->message()},
                   text_or_null(error->detail()), text_or_null(error->hint()));
  session_->execute(
      sql("UPDATE cleave_internal.job SET state = {}, outcome = {}, blocked_by = NULL,"
          " lag_bytes = NULL, (error_code, error, error_detail, error_hint) = ({})"
          " WHERE job_id = {} AND outcome IS NULL",
          text_of(State::cleaning_up), text_of(outcome), cause, job_));
}

void Record::end() const {
  session_->execute(
      sql("WITH ended AS (UPDATE cleave_internal.job SET state = outcome, blocked_by = NULL,"
          "               finished_at = clock_timestamp() WHERE job_id = {} RETURNING job_id),"
          " tables AS (DELETE FROM cleave_internal.job_table WHERE job_id = (TABLE ended)),"
          " sources AS (DELETE FROM cleave_internal.job_source WHERE job_id = (TABLE ended)),"
          " targets AS (DELETE FROM cleave_internal.job_target WHERE job_id = (TABLE ended))"
          " DELETE FROM cleave_internal.job_position WHERE job_id = (TABLE ended)",
          job_));
}

Lsn Record::position(NodeId node) const {
  return session_->value<Lsn>(
      sql("SELECT applied FROM cleave_internal.job_position WHERE job_id = {} AND node_id = {}",
          job_, node));
}

void Record::store_position(NodeId node, Lsn position) const {
  session_->execute(
      sql("INSERT INTO cleave_internal.job_position VALUES ({}, {}, {})"
          " ON CONFLICT (job_id, node_id) DO UPDATE SET applied = excluded.applied",
          job_, node, position));
}

std::vector<NodeId> Record::followed_nodes() const {
  return session_->values<NodeId>(
      sql("SELECT node_id FROM cleave_internal.job_position WHERE job_id = {}"
          " AND (node_id = 0 OR node_id IN (SELECT node_id FROM cleave_internal.node)) ORDER BY 1",
          job_));
}

void Record::update(const Sql& assignments) const {
  session_->execute(sql("UPDATE cleave_internal.job SET {} WHERE job_id = {}", assignments, job_));
}

}  // namespace cleave::job
