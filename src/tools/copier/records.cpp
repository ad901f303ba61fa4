#include "tools/copier/records.h"

namespace cleave::copier {
namespace {

constexpr int kFormat = 2;
// The first half of a lock's key is this plus the task's id.
constexpr std::int32_t kLockSpace = 0x636c0000;

void create_format_1(Session& target) {
  target.execute(sql(R"(
      CREATE SCHEMA IF NOT EXISTS cleave_copy;
      CREATE TABLE cleave_copy.format (version int PRIMARY KEY);
      INSERT INTO cleave_copy.format VALUES (1);
      CREATE TABLE cleave_copy.task (
          task_id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
          name text NOT NULL UNIQUE,
          source text NOT NULL,
          tables text NOT NULL,
          slot text,
          max_workers int NOT NULL DEFAULT 4,
          state text NOT NULL DEFAULT 'planning',
          pass int NOT NULL DEFAULT 0);
      CREATE TABLE cleave_copy.target (
          task_id int REFERENCES cleave_copy.task ON DELETE CASCADE,
          table_number int,
          relation regclass NOT NULL,
          columns text NOT NULL,
          had_rows boolean NOT NULL,
          dirty boolean NOT NULL DEFAULT false,
          PRIMARY KEY (task_id, table_number));
      CREATE TABLE cleave_copy.chunk (
          chunk_id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
          task_id int NOT NULL REFERENCES cleave_copy.task ON DELETE CASCADE,
          pass int NOT NULL,
          table_number int NOT NULL,
          node_id int NOT NULL,
          file oid NOT NULL,
          first_block bigint NOT NULL,
          end_block bigint NOT NULL,
          state text NOT NULL DEFAULT 'pending',
          rows bigint NOT NULL,
          horizon bigint,
          digest text);
      CREATE INDEX ON cleave_copy.chunk (task_id, chunk_id) WHERE state <> 'finished';
      CREATE TABLE cleave_copy.snapshot (
          task_id int REFERENCES cleave_copy.task ON DELETE CASCADE,
          node_id int,
          name text,
          contents text NOT NULL,
          PRIMARY KEY (task_id, node_id, name));
      CREATE TABLE cleave_copy.last_step (
          step_id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
          task_id int NOT NULL REFERENCES cleave_copy.task ON DELETE CASCADE,
          statement text NOT NULL);
      CREATE TABLE cleave_copy.position (
          task_id int REFERENCES cleave_copy.task ON DELETE CASCADE,
          node_id int,
          lsn pg_lsn NOT NULL,
          PRIMARY KEY (task_id, node_id));
      CREATE VIEW cleave_copy.chunks AS
          SELECT name AS task, relation AS table_name, node_id, first_block, end_block, rows, dirty,
                 CASE WHEN c.state = 'active' AND (task_id + {}, chunk_id) NOT IN (
                          SELECT classid::int8, objid::int8 FROM pg_locks
                          JOIN pg_database d ON d.oid = database AND datname = current_database()
                          WHERE locktype = 'advisory' AND objsubid = 2 AND granted)
                      THEN 'abandoned' ELSE c.state END AS state
          FROM cleave_copy.chunk c JOIN cleave_copy.task USING (task_id)
               JOIN cleave_copy.target USING (task_id, table_number))",
                     kLockSpace));
}

// The first default of each new column says what is known of a task of format 1.
void update_to_format_2(Session& target) {
  target.execute(sql(R"(
      UPDATE cleave_copy.format SET version = 2;
      ALTER TABLE cleave_copy.task ADD began_in_utf8 boolean NOT NULL DEFAULT true,
          ADD definitions json NOT NULL DEFAULT '[]';
      ALTER TABLE cleave_copy.task ALTER began_in_utf8 SET DEFAULT false;
      ALTER TABLE cleave_copy.target ADD counted boolean NOT NULL DEFAULT false,
          ADD membership text, ADD column_numbers text, ADD partitions text[];
      ALTER TABLE cleave_copy.target ALTER counted SET DEFAULT true;
      ALTER TABLE cleave_copy.position ADD bounds_slot boolean NOT NULL DEFAULT false;
      CREATE INDEX ON cleave_copy.chunk (task_id, table_number);
      CREATE TABLE cleave_copy.tally (
          task_id int REFERENCES cleave_copy.task ON DELETE CASCADE,
          table_number int,
          node_id int,
          rows bigint NOT NULL,
          PRIMARY KEY (task_id, table_number, node_id)))"));
}

}  // namespace

void lock_records(Session& target) {
  target.execute(sql("SELECT pg_advisory_xact_lock({}, 0)", kLockSpace));
  // By a query, since the session's caches may not know yet what the lock's last holder made.
  if (target.value<bool>(sql("SELECT count(*) = 0 FROM pg_tables"
                             " WHERE (schemaname, tablename) = ('cleave_copy', 'format')"))) {
    create_format_1(target);
  }
  const int format = target.value<int>(sql("SELECT version FROM cleave_copy.format"));
  if (format == kFormat) return;
  if (format == 1) return update_to_format_2(target);
  throw Error(sqlstate::kNotSupported,
              "schema cleave_copy has format {}, and this program reads {}", format, kFormat)
      .with_hint("Use the version of cleave that made the target's tasks.");
}

Sql lock_sequences() { return sql("SELECT pg_advisory_xact_lock({}, 1)", kLockSpace); }

Lease::Lease(TaskId task, std::int32_t number)
    : key_(sql("{}, {}", kLockSpace + task.value(), number)) {}

void Lease::take(Session& target) const {
  target.execute(sql("SELECT pg_advisory_lock({})", key_));
}

void Lease::share(Session& target) const {
  target.execute(sql("SELECT pg_advisory_lock_shared({})", key_));
}

bool Lease::try_take(Session& target) const {
  return target.value<bool>(sql("SELECT pg_try_advisory_lock({})", key_));
}

void Lease::release(Session& target) const {
  target.execute(sql("SELECT pg_advisory_unlock({})", key_));
}

}  // namespace cleave::copier
