#include "core/job/record.h"
#include "core/base/prepared_name.h"

namespace cleave::job {
namespace {

Text text_of(State state) { return {std::string{name_of(state)}}; }

std::optional<Text> text_or_null(std::string_view text) {
  if (text.empty()) return std::nullopt;
  return Text{std::string{text}};
}

}  // namespace

Sql pinned_columns() {
  return sql(
      "max_workers, max_copy_rate_kb, cutover_lock_timeout_ms, copy_fault_probability,"
      " verify_before_cutover");
}

Sql to_sql(const PinnedSettings& pinned) {
  return sql("{}, {}, {}, {}, {}", pinned.max_workers, pinned.max_copy_rate_kb,
             pinned.cutover_lock_timeout_ms, pinned.copy_fault_probability,
             pinned.verify_before_cutover);
}

Status Record::read() const {
  const Rows rows = session_->query(sql(
      R"(SELECT state, may_cut_over, paused, rows_copied, rows_total, lag_bytes, blocked_by, {},
                (extract(epoch FROM verified_at) * 1000000)::bigint, rows_verified, differences, verify_error,
                error_code, error, coalesce(error_detail, ''), coalesce(error_hint, '')
         FROM cleave_internal.job WHERE job_id = {})",
      pinned_columns(), job_));
  if (rows.empty()) {
    throw Error(sqlstate::kUndefinedObject, "job {} does not exist", job_.value())
        .with_hint("The view cleave.jobs lists the jobs.");
  }
  const Row& row = rows.front();
  State state = state_named(row.get<std::string>(0));
  // Asked only now, so that a caller who waits for the job holds no lock on the commit records.
  if (state == State::done &&
      session_->value<bool>(sql("SELECT {} IN (TABLE cleave_internal.unconfirmed_job)", job_))) {
    state = State::cleaning_up;
  }
  Status status{.state = state,
                .may_cut_over = row.get<bool>(1),
                .paused = row.get<bool>(2),
                .progress = {row.get<std::int64_t>(3), row.maybe<std::int64_t>(4),
                             row.maybe<std::uint64_t>(5), row.maybe<std::string>(6)},
                .pinned = {row.maybe<int>(7), row.maybe<int>(8), row.maybe<int>(9),
                           row.maybe<double>(10), row.maybe<bool>(11)},
                .verdict = std::nullopt,
                .error = std::nullopt};
  if (const auto at = row.maybe<std::int64_t>(12)) {
    status.verdict = {Moment{std::chrono::microseconds{*at}}, row.get<std::int64_t>(13),
                      row.get<std::int64_t>(14), row.maybe<std::string>(15)};
  }
  if (const auto code = row.maybe<std::string>(16)) {
    status.error = Error(SqlState{*code}, "{}", row.get<std::string>(17))
                       .with_detail("{}", row.get<std::string>(18))
                       .with_hint("{}", row.get<std::string>(19));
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

void Record::report_fault(const Error& fault) const {
  const std::string_view message = fault.message();
  update(sql("retries = retries + 1, blocked_by = {}",
             Text{fmt::format("{}{}", kRetrying, message.substr(0, message.find('\n')))}));
}

void Record::set_paused(bool paused) const {
  update(sql("paused = {}, blocked_by = NULL", paused));
}

void Record::pin(const PinnedSettings& pinned) const {
  update(sql("({}) = ({})", pinned_columns(), pinned));
}

void Record::start_over() const {
  session_->execute(sql(
      R"(WITH job AS (UPDATE cleave_internal.job SET state = {}, verified_at = NULL, differences = NULL,
                      timelines = NULL WHERE job_id = {} RETURNING job_id),
              chunks AS (DELETE FROM cleave_internal.job_chunk WHERE job_id = (TABLE job))
         UPDATE cleave_internal.job_position SET snapshot = NULL WHERE job_id = (TABLE job))",
      text_of(State::copying), job_));
}

void Record::succeed() const {
  decide(State::done, std::nullopt);
  session_->execute(
      sql("INSERT INTO cleave_internal.job_swap SELECT job_id, pg_current_xact_id()"
          " FROM cleave_internal.job WHERE job_id = {}",
          job_));
}

void Record::decide(State outcome, const std::optional<Error>& error) const {
  const Sql cause =
      !error ? sql("NULL, NULL, NULL, NULL")
             : sql("{}, {}, {}, {}", text_or_null(error->state().text()), Text{error->message()},
                   text_or_null(error->detail()), text_or_null(error->hint()));
  session_->execute(
      sql("UPDATE cleave_internal.job SET state = {}, outcome = {}, blocked_by = NULL,"
          " lag_bytes = NULL, paused = false, (error_code, error, error_detail, error_hint) = ({})"
          " WHERE job_id = {} AND outcome IS NULL",
          text_of(State::cleaning_up), text_of(outcome), cause, job_));
}

void Record::end() const {
  session_->execute(
      sql("WITH ended AS (UPDATE cleave_internal.job SET state = outcome, blocked_by = NULL,"
          "               finished_at = clock_timestamp() WHERE job_id = {} RETURNING job_id),"
          " tables AS (DELETE FROM cleave_internal.job_table WHERE job_id = (TABLE ended)),"
          " sources AS (DELETE FROM cleave_internal.job_source WHERE job_id = (TABLE ended)),"
          " chunks AS (DELETE FROM cleave_internal.job_chunk WHERE job_id = (TABLE ended)),"
          " swap AS (DELETE FROM cleave_internal.job_swap WHERE job_id = (TABLE ended)),"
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

std::vector<NodeId> Record::involved_nodes() const {
  return session_->values<NodeId>(sql(
      R"(SELECT node_id FROM cleave_internal.job_source WHERE job_id = {} AND relation IS NOT NULL
         UNION SELECT node_id FROM cleave_internal.job_target JOIN cleave_internal.job_table USING (job_id, table_name)
               WHERE job_id = {} AND holds_rows
         UNION SELECT 0 ORDER BY 1)",
      job_, job_));
}

std::vector<NodeId> Record::nodes_with_unconfirmed_swap() const {
  return session_->values<NodeId>(sql(
      "SELECT node_id FROM cleave_internal.commit_record JOIN cleave_internal.node USING (node_id)"
      " JOIN cleave_internal.job_swap ON {} = made_by::text WHERE job_id = {}",
      PreparedName::transaction_of_gid(), job_));
}

void Record::update(const Sql& assignments) const {
  session_->execute(sql("UPDATE cleave_internal.job SET {} WHERE job_id = {}", assignments, job_));
}

}  // namespace cleave::job
