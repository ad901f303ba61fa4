#include "tools/copier/publication.h"

#include <map>

#include "tools/copier/definitions.h"

namespace cleave::copier {
namespace {

// Both have ids that are never given again, so they also show what was dropped and put back.
struct Published {
  std::string membership;
  std::string columns;
  // For messages.
  std::string names;
};

// In the order of the task's tables.
std::vector<Published> published(const Task& task, Session& coordinator) {
  std::map<std::pair<std::string, std::string>, Published> found;
  for (const Row& row : coordinator.query(sql(
           R"(SELECT nspname, relname, r.oid, a.numbers, a.names
              FROM pg_publication p JOIN pg_publication_rel r ON prpubid = p.oid
                   JOIN pg_class c ON c.oid = prrelid JOIN pg_namespace n ON n.oid = relnamespace,
                   LATERAL (SELECT string_agg(attnum::text, ',' ORDER BY attnum),
                                   string_agg(quote_ident(attname), ', ' ORDER BY attnum)
                            FROM pg_attribute
                            WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped) a (numbers, names)
              WHERE pubname = {} AND pubinsert AND pubupdate AND pubdelete AND pubtruncate
                AND pubviaroot AND prqual IS NULL AND prattrs IS NULL)",
           Text{*task.slot}))) {
    found[{row.get<std::string>(0), row.get<std::string>(1)}] = {
        row.get<std::string>(2), row.get<std::string>(3), row.get<std::string>(4)};
  }
  std::vector<Published> tables;
  for (const Table& table : task.tables) {
    const auto entry = found.find({table.source.schema, table.source.name});
    if (entry == found.end()) {
      throw Error(sqlstate::kWrongState, "{} is no longer the table that was copied",
                  shown(table.source))
          .with_detail(R"(Publication "{}" is gone, or does not publish all of its changes.)",
                       *task.slot)
          .with_hint("{}", kStartOverHint);
    }
    tables.push_back(entry->second);
  }
  return tables;
}

}  // namespace

Error altered(const QualifiedName& table, std::string_view how) {
  return Error(sqlstate::kWrongState, "the name or the columns of {} have changed", shown(table))
      .with_detail("{}", how)
      .with_hint("{}", kStartOverHint);
}

void create_publication(const Task& task, Session& coordinator) {
  if (coordinator.value<bool>(
          sql("SELECT count(*) > 0 FROM pg_publication WHERE pubname = {}", Text{*task.slot}))) {
    return;
  }
  std::vector<Sql> tables;
  tables.reserve(task.tables.size());
  for (const Table& table : task.tables) tables.push_back(sql("ONLY {}", table.source));
  coordinator.execute(sql("CREATE PUBLICATION {} FOR TABLE {} WITH (publish_via_partition_root)",
                          Identifier{*task.slot}, tables));
}

void record_publication(const Task& task, Session& coordinator, Session& target, bool anew) {
  std::vector<Sql> rows;
  for (const Published& table : published(task, coordinator))
    rows.push_back(sql("({}, {}, {})", rows.size(), Text{table.membership}, Text{table.columns}));
  target.execute(
      sql("UPDATE cleave_copy.target SET membership = column2, column_numbers = column3"
          " FROM (VALUES {}) v WHERE (task_id, table_number) = ({}, column1)"
          " AND ({} OR membership IS NULL)",
          rows, task.id, anew));
  if (!anew) return;
  forget_definitions(task, target);
  check_definitions(task, coordinator, target);
}

void check_publication(const Task& task, Session& coordinator, Session& target) {
  const std::vector<Published> now = published(task, coordinator);
  for (const Row& row :
       target.query(sql("SELECT table_number, membership, column_numbers"
                        " FROM cleave_copy.target WHERE task_id = {} AND membership IS NOT NULL",
                        task.id))) {
    const auto number = row.get<std::size_t>(0);
    const QualifiedName& table = task.tables.at(number).source;
    if (row.get<std::string>(1) != now[number].membership) {
      throw Error(sqlstate::kWrongState, "changes may be lost: {} was published anew", shown(table))
          .with_detail(R"(Publication "{}" was made again, or did not have the table for a time.)",
                       *task.slot)
          .with_hint("{}", kStartOverHint);
    }
    if (row.get<std::string>(2) != now[number].columns) {
      throw altered(
          table, fmt::format("A column was added or dropped. It now has {}.", now[number].names));
    }
  }
  check_definitions(task, coordinator, target);
}

}  // namespace cleave::copier
