#include "tools/copier/steward.h"

#include <algorithm>

#include "tools/copier/chunk.h"
#include "tools/copier/sequences.h"
#include "tools/program/report.h"

namespace cleave::copier {
namespace {

Sql is_table(const Task& task, int number) {
  return sql("(task_id, table_number) = ({}, {})", task.id, number);
}

// A thread locks its chunk's record before it copies, so this waits for those that are at work,
// and leaves nothing for any to begin.
bool end_pass(const Task& task, Session& target) {
  target.execute(sql("BEGIN"));
  const bool unfinished = target.value<bool>(sql(
      "WITH gone AS (UPDATE cleave_copy.chunk SET pass = -1 WHERE task_id = {}"
      "              AND state <> 'finished' RETURNING 1)"
      " SELECT EXISTS (TABLE gone) OR state = 'planning' FROM cleave_copy.task WHERE task_id = {}",
      task.id, task.id));
  if (unfinished) {
    target.execute(
        sql("DELETE FROM cleave_copy.snapshot WHERE task_id = {};"
            "UPDATE cleave_copy.task SET state = 'planning', pass = pass + 1 WHERE task_id = {}",
            task.id, task.id));
  }
  target.execute(sql("COMMIT"));
  return unfinished;
}

// A complete table stays as of its own snapshot, unless slots or foreign keys tie it to the others.
bool is_settled(const Task& task, Session& target, SourceView& view, int number) {
  const Sql table = regclass(task.tables[number].source);
  return !task.slot &&
         target.value<bool>(sql("SELECT bool_and(state = 'finished') IS TRUE FROM cleave_copy.chunk"
                                " WHERE {}",
                                is_table(task, number))) &&
         view.reader(kCoordinator)
             .value<bool>(sql("SELECT count(*) = 0 FROM pg_constraint WHERE contype = 'f'"
                              " AND {} IN (conrelid, confrelid)",
                              table));
}

bool is_dirty(const Task& task, Session& target, SourceView& view, int number) {
  const Rows finished = target.query(
      sql("SELECT {}, rows, horizon, digest FROM cleave_copy.chunk WHERE {} AND state = 'finished'",
          Chunk::columns(), is_table(task, number)));
  const bool dirty = !std::ranges::all_of(finished, [&](const Row& row) {
    return is_unchanged(
        view, Chunk(row),
        {row.get<std::int64_t>(5), row.get<std::int64_t>(6), row.get<std::string>(7)});
  });
  target.execute(
      sql("UPDATE cleave_copy.target SET dirty = {} WHERE {}", dirty, is_table(task, number)));
  return dirty;
}

void clean(const Task& task, Session& target, int number) {
  const Table& table = task.tables[number];
  const auto refusal = [&](std::string_view reason) {
    return Error(sqlstate::kWrongState, "{} is dirty, and {}", shown(table.target), reason)
        .with_detail(
            "The task's snapshot ended with its last thread, and rows that were copied "
            "have changed or moved in the source since.");
  };
  if (task.options.safe_mode) {
    throw refusal("--safe-mode forbids emptying it").with_hint("Run the task without --safe-mode.");
  }
  target.execute(sql("BEGIN; LOCK {} IN EXCLUSIVE MODE", table.target));
  if (target.value<bool>(sql(
          "SELECT had_rows OR (SELECT count(*) FROM {}) > (SELECT sum(rows) FROM cleave_copy.chunk"
          " WHERE {} AND state = 'finished') FROM cleave_copy.target WHERE {}",
          table.target_rows(), is_table(task, number), is_table(task, number)))) {
    throw refusal("has rows of its own, so it is never emptied")
        .with_hint("Delete the copied rows, remove the task with --drop, and run it again.");
  }
  program::report_progress(
      fmt::format("{} is dirty: emptying it, to fill it again", shown(table.target)));
  const bool referenced = target.value<bool>(
      sql("SELECT count(*) > 0 FROM pg_constraint WHERE confrelid = {}", regclass(table.target)));
  target.execute(
      sql("{} {}; DELETE FROM cleave_copy.chunk WHERE {};"
          "UPDATE cleave_copy.target SET dirty = false WHERE {}; COMMIT",
          referenced ? sql("DELETE FROM") : sql("TRUNCATE"), table.target_rows(),
          is_table(task, number), is_table(task, number)));
}

// Covers the blocks that no finished chunk does.
void plan_chunks(const Task& task, Session& target, const Heap& heap) {
  if (heap.blocks == 0) return;
  const std::int64_t step = std::max<std::int64_t>(
      1, task.options.chunk_bytes / std::max<std::int64_t>(1, heap.bytes / heap.blocks));
  target.execute(sql(
      R"(INSERT INTO cleave_copy.chunk (task_id, pass, table_number, node_id, file, first_block,
                                        end_block, rows)
         SELECT task_id, pass, {}, {}, {}, first, last, (last - first) * {}
         FROM cleave_copy.task,
              unnest(int8multirange(int8range(0, {})) - (
                  SELECT coalesce(range_agg(int8range(first_block, end_block)), int8multirange())
                  FROM cleave_copy.chunk WHERE {} AND node_id = {} AND file = {}::oid)) gap,
              generate_series(lower(gap), upper(gap) - 1, {}) first,
              least(first + {}, upper(gap)) last
         WHERE task_id = {})",
      heap.table, heap.node, heap.file, heap.estimated_rows / static_cast<double>(heap.blocks),
      heap.blocks, is_table(task, heap.table), heap.node, heap.file, step, step, task.id));
}

}  // namespace

std::optional<SourceView> begin_pass(const Task& task, Session& target, pq::Waiter& waiter) {
  if (!end_pass(task, target)) return std::nullopt;
  SourceView view = SourceView::take(task, target, waiter);
  std::vector<bool> settled;
  for (int number = 0; number < std::ssize(task.tables); ++number) {
    // The columns may have changed since the process began. Now the view's locks keep them.
    Table now = task.tables[number];
    target.execute(sql("BEGIN; SET LOCAL search_path = pg_catalog"));
    match_columns(view.reader(kCoordinator), target, now);
    target.execute(sql("COMMIT"));
    if (now.signature() != task.tables[number].signature()) {
      throw Error(sqlstate::kWrongState, "the columns of {} have changed", shown(now.source));
    }
    settled.push_back(is_settled(task, target, view, number));
    if (!settled.back() && is_dirty(task, target, view, number)) clean(task, target, number);
  }
  target.execute(sql(
      "BEGIN; DELETE FROM cleave_copy.chunk WHERE task_id = {} AND state <> 'finished'", task.id));
  for (const Heap& heap : view.heaps()) {
    if (!settled[heap.table]) plan_chunks(task, target, heap);
  }
  view.publish(task, target);
  target.execute(
      sql("UPDATE cleave_copy.task SET state = 'copying' WHERE task_id = {}; COMMIT", task.id));
  return view;
}

void complete_targets(const Task& task, Session& target, pq::Waiter& waiter) {
  constexpr SqlState kForeignKeyViolation{"23503"};
  for (const Row& step : target.query(
           sql("SELECT step_id, statement FROM cleave_copy.last_step WHERE task_id = {} ORDER BY 1",
               task.id))) {
    try {
      target.execute(sql("{}; DELETE FROM cleave_copy.last_step WHERE step_id = {}",
                         Sql::verbatim(step.get<std::string>(1)), step.get<int>(0)));
    } catch (const Error& error) {
      // The slots of several nodes begin at different moments.
      if (!task.slot || error.state() != kForeignKeyViolation) throw;
      program::report_warning(
          fmt::format("a foreign key waits for a run with --follow --drain: {}", error.message()));
    }
  }
  for (const Table& table : task.tables) advance_past_values(target, table);
  stream::LazySession source(task.options.from, waiter);
  Sequences(source, target, task.tables).keep_ahead();
}

void finish_copy(const Task& task, Session& target, pq::Waiter& waiter) {
  complete_targets(task, target, waiter);
  target.execute(
      sql("DELETE FROM cleave_copy.snapshot WHERE task_id = {};"
          "UPDATE cleave_copy.task SET state = 'copied' WHERE task_id = {}",
          task.id, task.id));
}

}  // namespace cleave::copier
