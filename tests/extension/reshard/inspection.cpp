#include "extension/reshard/inspection.h"

#include <algorithm>
#include <sstream>

#include "support/process.h"
#include "support/results.h"

namespace cleave::test {

std::string sorted_text_of(Session& session, const Sql& statement) {
  Rows rows = session.query(statement);
  std::ranges::sort(rows, {}, &Row::fields);
  return text_of(rows);
}

std::string outcome_of(Session& session, const Sql& statement) {
  try {
    return sorted_text_of(session, statement);
  } catch (const Error& error) {
    return fmt::format("ERROR {}", error.state().text());
  }
}

std::string schema_of(const std::string& conninfo) {
  std::istringstream dump(output_of({"pg_dump", "--schema-only", conninfo}));
  std::string schema;
  for (std::string line; std::getline(dump, line);) {
    // The \restrict commands hold a random key.
    if (!line.empty() && !line.starts_with("--") && !line.starts_with('\\')) schema += line + '\n';
  }
  return schema;
}

std::string objects_in(Session& session) {
  return sorted_text_of(session, sql(R"(
      SELECT concat_ws(' ', oid::regclass, relkind, relreplident, relfilenode)
      FROM pg_class WHERE oid >= 16384
      UNION ALL SELECT 'type ' || typname FROM pg_type WHERE oid >= 16384
      UNION ALL SELECT 'publication ' || pubname FROM pg_publication
      UNION ALL SELECT 'role ' || rolname FROM pg_roles
      UNION ALL SELECT 'origin ' || roname FROM pg_replication_origin
      UNION ALL SELECT 'slot ' || slot_name FROM pg_replication_slots
                WHERE database = current_database())"));
}

std::string leftovers_in(Session& session) {
  return sorted_text_of(session, sql(R"(
      SELECT 'slot ' || slot_name FROM pg_replication_slots WHERE database = current_database()
      UNION ALL SELECT 'publication ' || pubname FROM pg_publication WHERE pubname ~ '^cleave'
      UNION ALL SELECT 'role ' || rolname FROM pg_roles WHERE rolname ~ '^cleave'
      UNION ALL SELECT 'table ' || c.oid::regclass
                FROM pg_class c JOIN pg_depend d ON d.classid = c.tableoid AND d.objid = c.oid
                WHERE d.deptype = 'e' AND c.relkind = 'r'
                  AND d.refobjid = (SELECT oid FROM pg_extension WHERE extname = 'cleave')
                  AND (c.relnamespace <> 'cleave_internal'::regnamespace OR c.relname ~ '\d'))"));
}

// amcheck runs with an empty search_path, on which the functions of a "pathbound" index fail.
void check_storage(Session& session) {
  session.execute(sql(R"(
      SELECT bt_index_parent_check(c.oid, heapallindexed => true)
      FROM pg_class c JOIN pg_am am ON am.oid = c.relam
      WHERE c.oid >= 16384 AND c.relkind = 'i' AND am.amname = 'btree' AND c.relname !~ 'pathbound'
        AND (SELECT t.relam FROM pg_index JOIN pg_class t ON t.oid = indrelid WHERE indexrelid = c.oid) = 2
        AND c.relnamespace::regnamespace::text NOT IN ('cleave_internal', 'pg_toast'))"));
  const std::string damage = text_of(session, sql(R"(
      SELECT c.oid::regclass, v.* FROM pg_class c, verify_heapam(c.oid, check_toast => true) v
      WHERE c.oid >= 16384 AND c.relkind = 'r' AND c.relam = 2
        AND c.relnamespace <> 'cleave_internal'::regnamespace)"));
  if (!damage.empty()) throw Error(sqlstate::kDataCorrupted, "{}", damage);
  for (const Row& partition :
       session.query(sql("SELECT oid::regclass, pg_get_partition_constraintdef(oid) FROM pg_class "
                         "WHERE relispartition AND relkind = 'r' "
                         "AND pg_get_partition_constraintdef(oid) IS NOT NULL"))) {
    const auto name = partition.get<std::string>(0);
    const auto strays =
        session.value<int>(sql("SELECT count(*) FROM {} WHERE NOT ({})", Sql::verbatim(name),
                               Sql::verbatim(partition.get<std::string>(1))));
    if (strays > 0) {
      throw Error(sqlstate::kDataCorrupted, "{} holds {} rows of other partitions", name, strays);
    }
  }
}

}  // namespace cleave::test
