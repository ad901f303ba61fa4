#include "tools/copier/partition_layout.h"

#include <algorithm>

namespace cleave::copier {
namespace {

Sql array_of(const Facts& facts) {
  std::vector<Text> texts;
  for (const std::string& fact : facts) texts.push_back({fact});
  return sql("ARRAY[{}]::text[]", texts);
}

std::string file_fact(NodeId node, const std::string& file) {
  return fmt::format("file {} {}", node.value(), file);
}

// It locks nothing, so it never queues behind the application.
Rows members_below(const Task& task, Session& coordinator) {
  std::vector<Sql> tables;
  for (const Table& table : task.tables)
    tables.push_back(sql("({}, {}::oid)", tables.size(), regclass(table.source)));
  return coordinator.query(sql(
      R"(SET jit = off;
         WITH RECURSIVE shard (name, node_id) AS MATERIALIZED ({}), member (number, relation, attached) AS (
             SELECT column1, inhrelid, i.xmin::text
             FROM (VALUES {}) v JOIN pg_inherits i ON inhparent = column2
                  JOIN pg_class c ON c.oid = inhrelid AND relispartition
             WHERE NOT EXISTS (SELECT FROM shard WHERE name = inhrelid::regclass::text)
           UNION ALL
             SELECT number, inhrelid, i.xmin::text FROM member JOIN pg_inherits i ON inhparent = relation)
         SELECT number, relation, nspname, relname, attached, node_id, nullif(relfilenode, 0)
         FROM member JOIN pg_class c ON c.oid = relation JOIN pg_namespace n ON n.oid = relnamespace
              LEFT JOIN shard ON name = relation::regclass::text)",
      stream::has_cleave(coordinator) ? sql("SELECT shard_name, node_id FROM cleave.shards")
                                      : sql("SELECT '', 0"),
      tables));
}

}  // namespace

std::string mention_of(RelationId partition) {
  return fmt::format("partition {} ", partition.value());
}

std::vector<PartitionLayout> read_layouts(const Task& task, Session& coordinator,
                                          pq::Waiter& waiter) {
  std::vector<PartitionLayout> layouts(task.tables.size());
  std::map<NodeId, std::vector<Sql>> remote;
  for (const Row& row : members_below(task, coordinator)) {
    const auto number = row.get<std::size_t>(0);
    PartitionLayout& layout = layouts.at(number);
    PartitionLayout::Member member{
        row.get<RelationId>(1), {row.get<std::string>(2), row.get<std::string>(3)}, {}, {}};
    const std::optional<NodeId> node = row.maybe<NodeId>(5);
    if (!node) member.attachment = mention_of(member.relation) + row.get<std::string>(4);
    if (node && *node != kCoordinator) {
      layout.has_remote_shards = true;
      remote[*node].push_back(sql("({}, {})", number, Text{to_sql(member.name).text()}));
    } else if (const auto file = row.maybe<std::string>(6)) {
      member.file = file_fact(kCoordinator, *file);
    }
    layout.facts.insert({member.attachment, member.file});
    layout.facts.erase("");
    layout.members.push_back(std::move(member));
  }
  if (remote.empty()) return layouts;
  for (const auto& [node, address] : task.source_nodes(coordinator)) {
    if (!remote.contains(node)) continue;
    for (const Row& row : stream::open_session(address, waiter)
                              .query(sql("SELECT column1, relfilenode FROM (VALUES {}) v"
                                         " JOIN pg_class ON oid = to_regclass(column2)",
                                         remote.at(node)))) {
      layouts.at(row.get<std::size_t>(0)).facts.insert(file_fact(node, row.get<std::string>(1)));
    }
  }
  return layouts;
}

std::vector<Facts> recorded_layouts(const Task& task, Session& target) {
  std::vector<Facts> layouts(task.tables.size());
  for (const Row& row : target.query(
           sql("SELECT table_number, unnest(partitions) FROM cleave_copy.target WHERE task_id = {}",
               task.id))) {
    layouts.at(row.get<std::size_t>(0)).insert(row.get<std::string>(1));
  }
  return layouts;
}

void record_layouts(const Task& task, Session& coordinator, Session& target, bool anew,
                    pq::Waiter& waiter) {
  std::vector<Sql> rows;
  for (const PartitionLayout& layout : read_layouts(task, coordinator, waiter))
    rows.push_back(sql("({}, {})", rows.size(), array_of(layout.facts)));
  target.execute(
      sql("UPDATE cleave_copy.target SET partitions = column2 FROM (VALUES {}) v"
          " WHERE (task_id, table_number) = ({}, column1) AND ({} OR partitions IS NULL)",
          rows, task.id, anew));
}

void record_layout(const Task& task, Session& target, int number, const Facts& facts) {
  target.execute(
      sql("UPDATE cleave_copy.target SET partitions = {} WHERE (task_id, table_number) = ({}, {})",
          array_of(facts), task.id, number));
}

void record_mention(const Task& task, Session& target, int number, RelationId partition) {
  const Text mention{mention_of(partition)};
  target.execute(
      sql("UPDATE cleave_copy.target SET partitions = partitions || {}::text"
          " WHERE (task_id, table_number) = ({}, {})"
          " AND NOT EXISTS (SELECT FROM unnest(partitions) fact WHERE starts_with(fact, {}))",
          mention, task.id, number, mention));
}

bool layouts_are_recorded(const Task& task, Session& coordinator, Session& target,
                          pq::Waiter& waiter) {
  return std::ranges::equal(read_layouts(task, coordinator, waiter), recorded_layouts(task, target),
                            {}, &PartitionLayout::facts);
}

}  // namespace cleave::copier
