#include "extension/cluster/mirror/extension.h"

#include "extension/cluster/mirror/needs.h"
#include "extension/cluster/mirror/replica.h"
#include "extension/cluster/request/command.h"
#include "extension/pg/names.h"
#include "extension/pg/scope.h"
#include "extension/pg/spi.h"

extern "C" {
#include "catalog/pg_extension.h"
}

namespace cleave::extension {
namespace {

std::vector<Text> as_texts(const std::vector<std::string>& values) {
  std::vector<Text> texts;
  texts.reserve(values.size());
  for (const std::string& value : values) texts.push_back({value});
  return texts;
}

void align_table(NodeId node, Oid table) {
  const Text name = regclass_text(table);
  const Sql summary =
      sql("SELECT md5(coalesce(string_agg(digest, '' ORDER BY digest COLLATE \"C\"), ''))"
          " FROM cleave_internal.rows_of({})",
          name);
  NodeSession reader(node, Access::read);
  if (reader.value<std::string>(summary) == catalog_session().value<std::string>(summary)) return;
  const std::vector<std::string> present =
      reader.values<std::string>(sql("SELECT digest FROM cleave_internal.rows_of({})", name));
  const Row difference = catalog_session().row(
      sql("SELECT array_agg(present) FILTER (WHERE digest IS NULL),"
          " (array_agg(content) FILTER (WHERE present IS NULL))"
          " FROM cleave_internal.rows_of({}) FULL JOIN unnest(ARRAY[{}]::text[]) present"
          " ON present = digest",
          name, as_texts(present)));
  // Subscribers get the change from the coordinator.
  const InternalWrites internal;
  NodeSession(node).execute(sql("SELECT cleave_internal.replace_rows({}, {}, {})", name,
                                Text{difference.maybe<std::string>(0).value_or("{}")},
                                Text{difference.maybe<std::string>(1).value_or("{}")}));
}

}  // namespace

void align_members(NodeId node, Oid extension) {
  const auto listed =
      NodeSession(node, Access::read)
          .values<std::string>(sql("SELECT digest FROM cleave_internal.members_of({})",
                                   name_of({ExtensionRelationId, extension}).locator));
  const std::set<std::string> present(listed.begin(), listed.end());
  for (const Row& row : catalog_session().query(
           sql("SELECT * FROM cleave_internal.members_of({}::oid) ORDER BY object", extension))) {
    if (present.contains(row.get<std::string>(2))) continue;
    const Object member{row.get<Oid>(0), row.get<Oid>(1)};
    provide(node, needs_of(member));
    const Replica replica(node, member);
    const bool missing = !replica.exists();
    if (missing) replica.create();
    record_copy(member, {node, missing});
    replica.update();
  }
}

void align_rows(NodeId node, Oid extension) {
  for (const Oid table : catalog_session().values<Oid>(
           sql("SELECT * FROM cleave_internal.tables_read_by({}::oid)", extension))) {
    align_table(node, table);
  }
}

}  // namespace cleave::extension
