#include "extension/capture/publication/initial_copy.h"

#include "extension/catalog/lookup.h"
#include "extension/catalog/relations.h"
#include "extension/catalog/stub_scopes.h"
#include "extension/cluster/node/nodes.h"
#include "extension/pg/scope.h"
#include "extension/pg/spi.h"

extern "C" {

#include "parser/parser.h"
#include "replication/walsender.h"
#include "utils/guc.h"
}

namespace cleave::extension {
namespace {

constexpr int kWhole = 0;
constexpr int kOwn = 1;
int initial_copy = kWhole;

Node* parse(const Sql& query) {
  return pg_call([&] {
    return linitial_node(RawStmt, raw_parser(query.text().c_str(), RAW_PARSE_DEFAULT))->stmt;
  });
}

// Null unless the statement has one of the two forms that a subscriber sends.
const RangeVar* table_in(const CopyStmt* command) {
  if (command->relation != nullptr) return command->relation;
  if (!IsA(command->query, SelectStmt)) return nullptr;
  const List* from = castNode(SelectStmt, command->query)->fromClause;
  return list_length(from) == 1 && IsA(linitial(from), RangeVar) ? linitial_node(RangeVar, from)
                                                                 : nullptr;
}

// The rows of a stand-in are those of the partitions that it stands for, under its columns.
void read_partitions(CopyStmt* command, const std::string& name, const Sql& partitions) {
  if (command->relation != nullptr) {
    std::vector<Identifier> columns;
    for (const String* column : nodes_of<String>(command->attlist))
      columns.push_back({column->sval});
    command->query = parse(sql("SELECT {} FROM t", columns.empty() ? sql("*") : to_sql(columns)));
  }
  const Node* from = parse(sql("SELECT FROM ({}) AS {}", partitions, Identifier{name}));
  castNode(SelectStmt, command->query)->fromClause = castNode(SelectStmt, from)->fromClause;
}

void narrow_on_worker(Statement& statement) {
  const RangeVar* name = table_in(statement.tree<CopyStmt>());
  const Oid table = name != nullptr ? find_relation(name) : InvalidOid;
  const Rows stand_in = catalog_session().query(sql(
      R"(SELECT (SELECT string_agg(DISTINCT format('SELECT %s FROM %s', columns, shell), ' UNION ALL ')
                 FROM cleave_internal.published_as WHERE root = relation)
         FROM cleave_internal.stand_in, LATERAL (
              SELECT string_agg(quote_ident(attname), ', ' ORDER BY attnum) AS columns
              FROM pg_attribute WHERE attrelid = relation AND attnum > 0) c
         WHERE relation = {}::oid)",
      table));
  if (stand_in.empty() && !is_reference_table(table)) return;
  auto* command = statement.edit<CopyStmt>();
  if (!stand_in.empty() && stand_in.front().fields().front()) {
    read_partitions(command, name->relname, Sql::verbatim(stand_in.front().get<std::string>(0)));
  } else {
    command->query = parse(sql("SELECT WHERE false"));
  }
  command->relation = nullptr;
  command->attlist = NIL;
}

}  // namespace

void define_initial_copy_setting() {
  static constexpr std::array<config_enum_entry, 3> kChoices{
      {{"whole", kWhole, false}, {"own", kOwn, false}, {nullptr, 0, false}}};
  pg_call(DefineCustomEnumVariable, "cleave.initial_copy",
          "Which rows COPY yields in a replication connection to the coordinator.",
          R"("own" leaves out the shards on workers, for a client that copies those from there.)",
          &initial_copy, kWhole, kChoices.data(), PGC_USERSET, 0, nullptr, nullptr, nullptr);
}

void narrow_initial_copy(Statement& statement, void (*run)(Statement&)) {
  if (am_walsender && this_node() != kCoordinator) narrow_on_worker(statement);
  if (!am_walsender || initial_copy != kOwn) return run(statement);
  const StubsAreLeftOut own_rows_only;
  run(statement);
}

}  // namespace cleave::extension
