#include "tools/copier/operators.h"

#include <set>

namespace cleave::copier {

OperatorPath::OperatorPath(Session& source, Session& target, const Sql& objects) : source_(source) {
  std::set<std::string> schemas;
  for (const Row& row : source.query(sql(
           R"(SELECT nspname, o.oid::regoperator FROM ({}) defined (class, object), LATERAL (
                  SELECT refobjid FROM pg_depend WHERE classid = class AND objid = object
                     AND refclassid::int8 = 'pg_operator'::regclass::int8 OFFSET 0) used
              JOIN pg_operator o ON o.oid = refobjid JOIN pg_namespace n ON n.oid = oprnamespace)",
           objects))) {
    const auto name = row.get<std::string>(1);
    if (target.value<bool>(sql("SELECT to_regoperator({}) IS NULL", Text{name}))) {
      throw Error(sqlstate::kUndefinedObject, "the target lacks operator {}", name)
          .with_hint("Create the types, functions and extensions of the tables there first.");
    }
    schemas.insert(row.get<std::string>(0));
  }
  if (schemas.empty()) return;
  std::vector<Identifier> path{{"pg_catalog"}};
  for (const std::string& schema : schemas) path.push_back({schema});
  path_ = to_sql(path);
}

// The statements of one query are one transaction.
std::string OperatorPath::printed(const Sql& call) const {
  return source_.value<std::string>(
      sql("SET LOCAL search_path = {}; SELECT {}", path_.value_or(sql("pg_catalog")), call));
}

Sql OperatorPath::around(const Sql& statement) const {
  if (!path_) return statement;
  return sql(
      "SELECT set_config('cleave_copy.path', current_setting('search_path'), true);"
      "SET LOCAL search_path = {}; {}; SELECT pg_catalog.set_config('search_path'::pg_catalog.text,"
      " pg_catalog.current_setting('cleave_copy.path'::pg_catalog.text), true)",
      *path_, statement);
}

}  // namespace cleave::copier
