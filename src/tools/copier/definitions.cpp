#include "tools/copier/definitions.h"

#include <map>

namespace cleave::copier {
namespace {

// What is watched of one object of the source. Which two things those are depends on its kind.
struct Definition {
  std::string first;
  std::string second;

  bool operator==(const Definition&) const = default;
};

enum class Kind : std::uint8_t {
  // Its file, and the transactions that last altered each column.
  heap,
  // The enum's name, and the text.
  label,
  // Its owner, and the transaction that last altered it.
  publication
};

// With the number of a table that it concerns.
using Definitions = std::map<std::tuple<Kind, RelationId, int>, Definition>;

Definitions definitions_in(const Rows& rows) {
  Definitions found;
  for (const Row& row : rows) {
    found[{static_cast<Kind>(row.get<int>(0)), row.get<RelationId>(1), row.get<int>(2)}] = {
        row.get<std::string>(3), row.get<std::string>(4)};
  }
  return found;
}

Definitions read_definitions(const Task& task, Session& coordinator) {
  std::vector<Sql> tables;
  for (const Table& table : task.tables)
    tables.push_back(sql("({}, {}::oid)", tables.size(), regclass(table.source)));
  return definitions_in(coordinator.query(sql(
      R"(SET jit = off;
         WITH RECURSIVE listed (number, relation) AS (VALUES {}),
         member (number, relation) AS (
             TABLE listed
           UNION ALL
             SELECT number, inhrelid FROM member JOIN pg_inherits ON inhparent = relation
                                          JOIN pg_class c ON c.oid = inhrelid AND relispartition),
         used (number, type) AS (
             SELECT number, atttypid FROM listed JOIN pg_attribute ON attrelid = relation
             WHERE atttypid >= 10000
           UNION
             SELECT number, part FROM used JOIN pg_type t ON t.oid = type,
                    unnest(ARRAY[typelem, typbasetype] || ARRAY(
                        SELECT atttypid FROM pg_attribute WHERE attrelid = typrelid)) part
             WHERE part >= 10000)
         SELECT 0, relation, number, relfilenode::text,
                ARRAY(SELECT xmin FROM pg_attribute WHERE attrelid = relation AND attnum > 0
                      ORDER BY attnum)::text
         FROM member JOIN pg_class c ON c.oid = relation
         WHERE relkind = 'r'
         UNION ALL
         SELECT 1, e.oid, min(number), enumtypid::regtype::text, enumlabel::text
         FROM used JOIN pg_enum e ON enumtypid = type GROUP BY 2, 4, 5
         UNION ALL
         SELECT 2, oid, 0, pubowner::text, xmin::text FROM pg_publication WHERE pubname = {})",
      tables, Text{*task.slot})));
}

// Other statements also alter a column, or give a new file. A rewrite does both, and every row that
// has not been written since is of its transaction.
void check_heap(const Table& table, RelationId heap, const Definition& before,
                const Definition& now, Session& coordinator) {
  if (before.first == now.first || before.second == now.second) return;
  const Row facts =
      coordinator.row(sql("SELECT oid::regclass, ARRAY(SELECT each FROM unnest({}::xid[]) each"
                          " WHERE each <> ALL ({}::xid[])) || xmin FROM pg_class WHERE oid = {}",
                          Text{now.second}, Text{before.second}, heap));
  if (coordinator
          .query(sql("SELECT FROM ONLY {} WHERE xmin = ANY ({}::xid[]) LIMIT 1",
                     Sql::verbatim(facts.get<std::string>(0)), Text{facts.get<std::string>(1)}))
          .empty()) {
    return;
  }
  throw Error(sqlstate::kWrongState, "ALTER TABLE has rewritten the rows of {}",
              shown(table.source))
      .with_detail("The server sends no changes for that.")
      .with_hint("{}", kStartOverHint);
}

void check_label(const Table& table, const Definition& before, const Definition& now,
                 Session& target) {
  if (before.second == now.second ||
      target.value<bool>(
          sql("SELECT (bool_or(enumlabel = {}) AND bool_and(enumlabel <> {})) IS TRUE"
              " FROM pg_enum WHERE enumtypid = to_regtype({})",
              Text{now.second}, Text{before.second}, Text{now.first}))) {
    return;
  }
  throw Error(sqlstate::kWrongState, "a value of type {} was renamed, which {} may hold", now.first,
              shown(table.source))
      .with_hint("Run ALTER TYPE {} RENAME VALUE {} TO {} in the target, and run again.", now.first,
                 to_sql(Text{before.second}).text(), to_sql(Text{now.second}).text());
}

void check_options(const Task& task, const Definition& before, const Definition& now) {
  if (before.first != now.first) return;
  throw Error(sqlstate::kWrongState, R"(changes may be lost: publication "{}" was altered)",
              *task.slot)
      .with_detail("It may have left out some kinds of changes for a time.")
      .with_hint("{}", kStartOverHint);
}

}  // namespace

void forget_definitions(const Task& task, Session& target) {
  target.execute(sql("UPDATE cleave_copy.task SET definitions = '[]' WHERE task_id = {}", task.id));
}

void check_definitions(const Task& task, Session& coordinator, Session& target) {
  const Definitions recorded = definitions_in(
      target.query(sql("SELECT d->>0, d->>1, d->>2, d->>3, d->>4 FROM cleave_copy.task,"
                       " json_array_elements(definitions) d WHERE task_id = {}",
                       task.id)));
  const Definitions present = read_definitions(task, coordinator);
  if (present == recorded) return;
  std::vector<Sql> rows;
  for (const auto& [key, now] : present) {
    const auto& [kind, object, number] = key;
    rows.push_back(sql("json_build_array({}, {}, {}, {}::text, {}::text)", static_cast<int>(kind),
                       object, number, Text{now.first}, Text{now.second}));
    const auto before = recorded.find(key);
    if (before == recorded.end() || before->second == now) continue;
    const Table& table = task.tables.at(number);
    if (kind == Kind::heap) check_heap(table, object, before->second, now, coordinator);
    if (kind == Kind::label) check_label(table, before->second, now, target);
    if (kind == Kind::publication) check_options(task, before->second, now);
  }
  target.execute(
      sql("UPDATE cleave_copy.task SET definitions = to_json(ARRAY[{}]::json[]) WHERE task_id = {}",
          rows, task.id));
}

}  // namespace cleave::copier
