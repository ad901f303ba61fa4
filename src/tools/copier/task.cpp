#include "tools/copier/task.h"

#include <algorithm>
#include <set>
#include <utility>

#include "tools/copier/checks.h"
#include "tools/copier/creation.h"
#include "tools/copier/encoding.h"
#include "tools/copier/records.h"
#include "tools/copier/sequences.h"
#include "tools/program/report.h"
#include "tools/stream/slots.h"

namespace cleave::copier {
namespace {

std::string origin_of(Session& session) {
  return session.value<std::string>(
      sql("SELECT system_identifier || '/' || current_database() FROM pg_control_system()"));
}

std::string definition_of(const std::vector<Table>& tables) {
  std::vector<Sql> pairs;
  pairs.reserve(tables.size());
  for (const Table& table : tables) pairs.push_back(sql("{}={}", table.source, table.target));
  return to_sql(pairs).text();
}

pq::Address with_encoding(pq::Address address, const std::string& encoding) {
  address["client_encoding"] = encoding;
  return address;
}

// The two ends, and which task the options mean.
struct Ends {
  Ends(const Options& options, pq::Waiter& waiter, const std::optional<std::string>& fixed = {})
      : source(with_encoding(options.from, kNoConversion), waiter),
        target(with_encoding(options.to, kNoConversion), waiter),
        encoding(fixed ? *fixed : encoding_between(source, target)) {
    for (Session* end : {&source, &target})
      end->execute(sql("SET client_encoding = {}; SET jit = off", Text{encoding}));
    for (const std::string& each : options.tables)
      tables.push_back(resolve_table(source, target, typed_text(source, each)));
    std::ranges::sort(tables, {}, [](const Table& table) { return to_sql(table.source).text(); });
    stream::prepare_session(source);
    stream::prepare_session(target);
    origin = origin_of(source);
    name = options.task ? typed_text(source, *options.task) : default_name();
  }

  // The same whatever the encoding of the sessions.
  std::string default_name() {
    return source.value<std::string>(
        sql("SELECT 'copy_' || left(encode(sha256(convert_to({}, CASE WHEN getdatabaseencoding()"
            " IN ('SQL_ASCII', 'MULE_INTERNAL') THEN 'SQL_ASCII' ELSE 'UTF8' END)), 'hex'), 12)",
            Text{origin + definition_of(tables)}));
  }

  pq::Connection source;
  pq::Connection target;
  std::string encoding;
  std::vector<Table> tables;
  std::string origin;
  std::string name;
};

void check_distinct(Ends& ends) {
  std::set<RelationId> sources;
  std::set<RelationId> targets;
  std::set<std::string> target_names;
  const auto adds = [](std::set<RelationId>& to, const std::vector<RelationId>& members) {
    return std::ranges::all_of(members,
                               [&](RelationId member) { return to.insert(member).second; });
  };
  for (const Table& table : ends.tables) {
    if (!adds(sources, members_of(ends.source, table.source)) ||
        !adds(targets, members_of(ends.target, table.target)) ||
        !target_names.insert(to_sql(table.target).text()).second) {
      throw Error(sqlstate::kInvalidParameter, "{} or its target is named twice",
                  shown(table.source))
          .with_hint("A table is copied with its partitions and shards, so name only the table.");
    }
  }
  if (ends.origin != origin_of(ends.target)) return;
  // A server that was restored from the other's backup has its identifier.
  const Sql started = sql("SELECT pg_postmaster_start_time()");
  if (ends.source.value<std::string>(started) != ends.target.value<std::string>(started)) return;
  for (const Table& table : ends.tables) {
    if (adds(sources, members_of(ends.target, table.target))) continue;
    throw Error(sqlstate::kInvalidParameter, "{} is both a source and a target",
                shown(table.target))
        .with_hint("Name another target with --table SOURCE=TARGET.");
  }
}

// Adding a table to a command makes a new default task, which would copy the others again.
void check_not_filled(Ends& ends, const Table& table, const Options& options) {
  if (ends.target.query(sql("SELECT FROM {} LIMIT 1", table.target_rows())).empty()) return;
  const auto earlier = ends.target.values<std::string>(
      sql("SELECT name FROM cleave_copy.task JOIN cleave_copy.target USING (task_id)"
          " WHERE source = {} AND relation = {} AND strpos(tables, {}) > 0",
          Text{ends.origin}, regclass(table.target), Text{definition_of({table})}));
  if (!earlier.empty() && !options.task) {
    throw Error(sqlstate::kWrongState, R"(task "{}" has copied {} already)", earlier.front(),
                shown(table.source))
        .with_hint("Leave the table out. To add its rows once more, name a new task with --task.");
  }
  program::report_warning(fmt::format("{} has rows already, and the copied ones are added to them",
                                      shown(table.target)));
}

void record_task(Ends& ends, const Options& options) {
  const auto id = ends.target.value<TaskId>(
      sql("INSERT INTO cleave_copy.task (name, source, tables, slot) VALUES ({}, {}, {},"
          " CASE WHEN {} THEN 'cleave_copy_' || left(replace(gen_random_uuid()::text, '-', ''), 12)"
          " END) RETURNING task_id",
          Text{ends.name}, Text{ends.origin}, Text{definition_of(ends.tables)}, options.follow));
  std::vector<Sql> steps;
  std::vector<Sql> foreign_keys;
  int number = 0;
  for (Table& table : ends.tables) {
    check_sequences_readable(ends.source, table);
    if (!exists(ends.target, table.target)) {
      std::ranges::move(create_target(ends.source, ends.target, table, options),
                        std::back_inserter(steps));
      std::ranges::move(foreign_keys_of(ends.source, table, ends.tables),
                        std::back_inserter(foreign_keys));
    }
    match_columns(ends.source, ends.target, table);
    check_not_filled(ends, table, options);
    ends.target.execute(
        sql("INSERT INTO cleave_copy.target VALUES ({}, {}, {}, {}, EXISTS (SELECT FROM {}))", id,
            number++, regclass(table.target), Text{table.signature()}, table.target_rows()));
  }
  std::ranges::move(foreign_keys, std::back_inserter(steps));
  // What the target would refuse after the load, it refuses on the empty tables too.
  ends.target.execute(
      sql("SAVEPOINT trial; {}; ROLLBACK TO trial; RELEASE trial", Sql::join(steps, ";")));
  for (const Sql& step : steps) {
    ends.target.execute(
        sql("INSERT INTO cleave_copy.last_step (task_id, statement) VALUES ({}, {})", id,
            Text{step.text()}));
  }
}

Rows find_task(Ends& ends) {
  return ends.target.query(sql(
      "SELECT task_id, slot, source, tables, began_in_utf8 FROM cleave_copy.task WHERE name = {}",
      Text{ends.name}));
}

// Both ends, with the target's records locked in an open transaction.
Ends open_ends(const Options& options, pq::Waiter& waiter,
               const std::optional<std::string>& encoding = {}) {
  Ends ends(options, waiter, encoding);
  stream::check_is_node(ends.source, kCoordinator);
  stream::check_is_node(ends.target, kCoordinator);
  ends.target.execute(sql("BEGIN"));
  lock_records(ends.target);
  const Rows found = find_task(ends);
  if (ends.encoding == "UTF8" || found.empty() || !found[0].get<bool>(4) ||
      !differs_through_utf8(ends.source, ends.target)) {
    return ends;
  }
  // The rest of its rows must be stored as the first were.
  ends.target.execute(sql("ROLLBACK"));
  return open_ends(options, waiter, "UTF8");
}

Error other_task(const Ends& ends, std::string_view difference) {
  return Error(sqlstate::kWrongState, R"(task "{}" {})", ends.name, difference)
      .with_hint("Choose another name with --task, or remove this task with --drop.");
}

// The senders of a process that has just ended keep their slots until they notice.
void drop_slots(Session& source, const std::string& slot, pq::Waiter& waiter) {
  constexpr std::chrono::seconds kPatience{10};
  constexpr Milliseconds kPause{100};
  bool found_none = false;
  for (const Deadline limit = after(kPatience);; waiter.sleep_until(after(kPause))) {
    try {
      if (!stream::has_cleave(source)) return stream::drop_slot_if_exists(source, slot);
      return source.execute(sql("SELECT cleave.drop_slot({})", Text{slot}));
    } catch (const Error& error) {
      // They were dropped by hand or by an interrupted --drop, or never made. The first such error
      // may also be of one slot that vanished during the call, before the other nodes had their
      // turn.
      if (error.state() == sqlstate::kUndefinedObject) {
        if (std::exchange(found_none, true)) return;
        continue;
      }
      if (error.state() != sqlstate::kInUse) throw;
      if (Clock::now() < limit) continue;
      throw Error(error.state(), "{}", error.message())
          .with_hint("End that process with pg_terminate_backend() on its node, and run again.");
    }
  }
}

}  // namespace

stream::Nodes Task::source_nodes(Session& coordinator) const {
  return stream::nodes_of(coordinator, {options.from, {}, {}, {}});
}

pq::Connection Task::connect_to_target(pq::Waiter& waiter) const {
  pq::Connection target = stream::open_session(options.to, waiter);
  // What was reported as stored must be on disk. Extensions hold the operators of their types.
  target.execute(sql(R"(
      SET jit = off; SET xmloption = content; SET array_nulls = on; SET client_connection_check_interval = 1000;
      SELECT set_config('synchronous_commit', 'local', false)
      WHERE current_setting('synchronous_commit') = 'off';
      SELECT set_config('search_path', string_agg(DISTINCT extnamespace::regnamespace::text, ','), false)
      FROM pg_extension)"));
  if (silences_triggers) target.execute(sql("SET session_replication_role = replica"));
  Lease::presence(id).share(target);
  return target;
}

Task open_task(const Options& options, pq::Waiter& waiter) {
  Ends ends = open_ends(options, waiter);
  check_distinct(ends);
  for (const Table& table : ends.tables) check_readable(ends.source, table);
  if (find_task(ends).empty()) record_task(ends, options);
  const Row row = find_task(ends).at(0);
  Task task{options, row.get<TaskId>(0), ends.name, ends.tables, row.maybe<std::string>(1)};
  task.options.from = with_encoding(options.from, ends.encoding);
  task.options.to = with_encoding(options.to, ends.encoding);
  if (row.get<std::string>(2) != ends.origin) throw other_task(ends, "has another source");
  if (row.get<std::string>(3) != definition_of(task.tables))
    throw other_task(ends, "has other tables");
  if (options.follow && !task.slot) throw other_task(ends, "was begun without --follow");
  int number = 0;
  for (Table& table : task.tables) {
    const Row recorded = ends.target.row(
        sql("SELECT relation IS NOT DISTINCT FROM to_regclass({}), columns FROM cleave_copy.target"
            " WHERE (task_id, table_number) = ({}, {})",
            Text{to_sql(table.target).text()}, task.id, number++));
    if (!recorded.get<bool>(0)) {
      throw other_task(ends, fmt::format("filled a table {} that is gone", shown(table.target)));
    }
    match_columns(ends.source, ends.target, table);
    if (recorded.get<std::string>(1) != table.signature()) {
      throw other_task(ends, fmt::format("began with other columns of {}", shown(table.source)));
    }
    check_durable(ends.target, table);
    if (task.slot) check_followable(ends.source, table);
  }
  if (task.slot) stream::check_may_replicate(ends.source, task.options.from);
  task.silences_triggers = check_triggers(ends.target, task.tables);
  ends.target.execute(
      sql("UPDATE cleave_copy.task SET max_workers = {} WHERE task_id = {} AND max_workers <> {};"
          "COMMIT",
          options.max_workers, task.id, options.max_workers));
  return task;
}

void drop_task(const Options& options, pq::Waiter& waiter) {
  Ends ends = open_ends(options, waiter);
  const Rows found = find_task(ends);
  if (found.empty()) {
    throw Error(sqlstate::kUndefinedObject, R"(the target has no task "{}")", ends.name)
        .with_hint("cleave_copy.task lists them.");
  }
  const auto id = found[0].get<TaskId>(0);
  try {
    ends.target.execute(sql("SET LOCAL lock_timeout = 3000"));
    Lease::presence(id).take(ends.target);
  } catch (const Error& error) {
    if (error.state() != sqlstate::kLockNotAvailable) throw;
    throw Error(sqlstate::kInUse, R"(task "{}" is running)", ends.name)
        .with_hint("Stop its processes.");
  }
  if (const auto slot = found[0].maybe<std::string>(1)) {
    if (found[0].get<std::string>(2) != ends.origin) {
      throw Error(sqlstate::kWrongState, R"(the slots of task "{}" are in another source)",
                  ends.name);
    }
    drop_slots(ends.source, *slot, waiter);
    ends.source.execute(sql("DROP PUBLICATION IF EXISTS {}", Identifier{*slot}));
  }
  ends.target.execute(sql("DELETE FROM cleave_copy.task WHERE task_id = {}; COMMIT", id));
  program::report_progress(fmt::format(R"(task "{}" is dropped)", ends.name));
}

}  // namespace cleave::copier
