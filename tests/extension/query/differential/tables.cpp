#include "extension/query/differential/tables.h"

#include <algorithm>

namespace cleave::test::differential {

Tables::Tables()
    : tables_{{"customers", 6, "k"},
              {"orders", 7, "k, id"},
              {"events", 4, ""},
              {"kinds", 2, "id"},
              {"notes", 1, ""}} {}

void Tables::attach(Session& plain) {
  plain_ = &plain;
  std::vector<Sql> attributes;
  for (const Type& type : types()) {
    attributes.push_back(
        sql("{} {}", Identifier{std::string(type.symbol)}, Sql::verbatim(type.declaration())));
  }
  std::vector<Sql> selects;
  for (const Table& table : tables_) {
    // JSON spells a key the same under any setting.
    selects.push_back(sql("SELECT {} AS name, id, to_jsonb(k) ->> 0 AS key FROM {}",
                          Text{table.name}, Identifier{table.name}));
  }
  plain.execute(
      sql("CREATE SCHEMA oracle; CREATE TYPE oracle.types AS ({}); CREATE VIEW oracle.rows AS {};"
          " GRANT USAGE ON SCHEMA oracle TO PUBLIC; GRANT SELECT ON oracle.rows TO PUBLIC",
          attributes, Sql::join(selects, " UNION ALL ")));
  read_columns();
  read_rows();
}

void Tables::read_columns() {
  if (plain_ == nullptr) return;
  std::vector<Text> names;
  for (Table& table : tables_) {
    table.columns.clear();
    names.push_back({table.name});
  }
  for (const Row& row : plain_->query(sql(R"(
      SELECT name, a.attname, t.attname, a.attgenerated = '' AND a.attname NOT IN ('id', 'k')
      FROM unnest(ARRAY[{}]) name
      JOIN pg_attribute a ON a.attrelid = to_regclass(name) AND a.attnum > 0
      JOIN pg_attribute t ON t.attrelid = 'oracle.types'::regclass
        AND (t.atttypid, t.attcollation) = (a.atttypid, a.attcollation)
      WHERE has_column_privilege(a.attrelid, a.attnum, 'SELECT') OR a.attname IN ('id', 'k')
      ORDER BY a.attnum)",
                                          names))) {
    named(row.get<std::string>(0))
        .columns.push_back(
            {row.get<std::string>(1), find_type(row.get<std::string>(2)), row.get<bool>(3)});
  }
  ext_on_path_ = plain_->value<bool>(sql("SELECT 'ext' = ANY (current_schemas(false))"));
}

void Tables::read_rows() {
  if (plain_ == nullptr) return;
  for (Table& table : tables_) table.rows.clear();
  for (const Row& row : plain_->query(sql("SELECT * FROM oracle.rows ORDER BY id"))) {
    named(row.get<std::string>(0)).rows.push_back({row.get<int>(1), row.maybe<std::string>(2)});
  }
}

Table& Tables::named(const std::string& name) {
  return *std::ranges::find(tables_, name, &Table::name);
}

}  // namespace cleave::test::differential
