#include "extension/ddl/table/tools.h"

#include <array>

#include "extension/catalog/lookup.h"
#include "extension/catalog/relations.h"
#include "extension/catalog/scan.h"
#include "extension/pg/names.h"
#include "extension/pg/spi.h"

extern "C" {
#include "commands/extension.h"
#include "optimizer/planner.h"
#include "tcop/tcopprot.h"
}

namespace cleave::extension {
namespace {

// A table that is named for inclusion or exclusion stands for its shards.
std::optional<Sql> with_shards(const Sql& query) {
  return sql(
      "WITH named AS ({}) TABLE named UNION ALL SELECT relation::pg_catalog.oid"
      " FROM cleave_internal.shard JOIN named ON table_name OPERATOR(pg_catalog.=) named.oid"
      " WHERE relation IS NOT NULL",
      query);
}

// pg_dump loads rows through the table if their key is an enum, whose hash is that of an OID. It
// overlooks an enum inside another type, and the other types that store OIDs.
std::optional<Sql> with_keys_of_oids(const Sql& query) {
  if (versions_differ()) return std::nullopt;
  const auto tables = catalog_session().values<Oid>(
      sql("SELECT table_name::oid FROM cleave_internal.key_types() JOIN pg_type t ON t.oid = type"
          " JOIN pg_partitioned_table ON partrelid = table_name"
          " WHERE typtype = 'e' OR typname ~ '^(reg|aclitem)' AND t.oid < {}",
          FirstNormalObjectId));
  return sql("{} UNION SELECT pg_catalog.unnest(ARRAY[{}]::pg_catalog.oid[])", query, tables);
}

// Empty for a table that pg_repack can rebuild.
std::optional<std::string_view> obstacle_to_repack(Oid table) {
  if (is_catalog_relation(table)) return "It is part of cleave's catalog.";
  if (node_of_stub(table)) return "Its rows are on a worker.";
  if (this_node() != kCoordinator && (find_shard(table) || is_reference_table(table))) {
    return "The coordinator's writes to it fire no triggers here.";
  }
  return std::nullopt;
}

// pg_repack gives up on the whole database at the first error. A table that is named gets one.
std::optional<Sql> without_own_tables(const Sql& query) {
  if (query.text().find("relid = ") != std::string::npos) return std::nullopt;
  auto tables = catalog_session().values<Oid>(sql("SELECT oid FROM pg_class WHERE relkind = 'r'"));
  std::erase_if(tables, [](Oid table) {
    const std::optional<Shard> shard = find_shard(table);
    return !obstacle_to_repack(table) && !job_using(shard ? shard->table : table);
  });
  return sql("SELECT * FROM ({}) listed WHERE relid <> ALL (ARRAY[{}]::oid[])", query, tables);
}

struct ToolQuery {
  std::string_view start;
  // Gives a query with the same columns and parameters.
  std::optional<Sql> (*adapt)(const Sql& query);
};

constexpr std::array kToolQueries{
    ToolQuery{
        "SELECT c.oid\nFROM pg_catalog.pg_class c\n     LEFT JOIN pg_catalog.pg_namespace n\n"
        "     ON n.oid OPERATOR(pg_catalog.=) c.relnamespace\n"
        "WHERE c.relkind OPERATOR(pg_catalog.=) ANY\n    (array['r', 'S', 'v', 'm', 'f', 'p'])",
        with_shards},
    ToolQuery{"SELECT partrelid FROM pg_partitioned_table WHERE\n(SELECT c.oid FROM pg_opclass c",
              with_keys_of_oids},
    ToolQuery{"SELECT t.*, coalesce(v.tablespace, t.tablespace_orig) as tablespace_dest"
              " FROM repack.tables t",
              without_own_tables},
};

const ToolQuery* tool_query(const char* text) {
  if (text == nullptr) return nullptr;
  for (const ToolQuery& known : kToolQueries) {
    if (strncmp(text, known.start.data(), known.start.size()) == 0) return &known;
  }
  return nullptr;
}

// Null to leave the query as it is.
const char* adapted_text(const ToolQuery& known, const char* text) {
  if (!extension_installed() || strchr(text, ';') != nullptr) return nullptr;
  const std::optional<Sql> adapted = known.adapt(Sql::verbatim(text));
  return adapted ? pg_call(pstrdup, adapted->text().c_str()) : nullptr;
}

Query* analyze_text(const char* text, ParamListInfo parameters) {
  const int count = parameters != nullptr ? parameters->numParams : 0;
  auto* types = static_cast<Oid*>(palloc(count * sizeof(Oid)));
  for (int at = 0; at < count; ++at) types[at] = parameters->params[at].ptype;
  RawStmt* raw = linitial_node(RawStmt, pg_parse_query(text));
  return linitial_node(Query, pg_analyze_and_rewrite_fixedparams(raw, text, types, count, nullptr));
}

void refuse_repack(const CreateTrigStmt* command) {
  if (strcmp(strVal(llast(command->funcname)), "repack_trigger") != 0) return;
  const Oid table = find_own_relation(command->relation);
  const std::optional<std::string_view> obstacle = obstacle_to_repack(table);
  if (!obstacle) return;
  throw Error(sqlstate::kNotSupported, "cannot repack \"{}\"", relation_name(table))
      .with_detail("{}", *obstacle)
      .with_hint(
          "Use VACUUM FULL{}.",
          is_catalog_relation(table) ? "" : " on the coordinator, or move the shard to rebuild it");
}

// Decoders read these tables as they were when a change was made.
void refuse_to_lose_history(const RangeVar* name) {
  const Oid table = find_own_relation(name);
  if (!is_catalog_relation(table) || creating_extension) return;
  if (const OpenRelation relation(table, AccessShareLock);
      !RelationIsUsedAsCatalogTable(relation.get())) {
    return;
  }
  throw Error(sqlstate::kNotSupported, "cannot discard the old rows of \"{}\"",
              relation_name(table))
      .with_detail("It is part of cleave's catalog, and replication slots still need them.")
      .with_hint("Use VACUUM FULL to make it smaller.");
}

bool ends_history(const AlterTableCmd* action) {
  if (action->subtype != AT_SetRelOptions && action->subtype != AT_ResetRelOptions) return false;
  return std::ranges::any_of(
      nodes_of<DefElem>(castNode(List, action->def)),
      [](const DefElem* each) { return strcmp(each->defname, "user_catalog_table") == 0; });
}

}  // namespace

void refuse_to_rebuild(const Node* statement) {
  if (IsA(statement, CreateTrigStmt)) {
    refuse_repack(castNode(CreateTrigStmt, statement));
  } else if (IsA(statement, TruncateStmt)) {
    std::ranges::for_each(nodes_of<RangeVar>(castNode(TruncateStmt, statement)->relations),
                          refuse_to_lose_history);
  } else if (IsA(statement, AlterTableStmt)) {
    const auto* command = castNode(AlterTableStmt, statement);
    if (std::ranges::any_of(nodes_of<AlterTableCmd>(command->cmds), ends_history)) {
      refuse_to_lose_history(command->relation);
    }
  }
}

PlannedStmt* adapt_tool_query(Planning planning) {
  if (const ToolQuery* known = tool_query(planning.text)) {
    if (const char* adapted = pg_entry([&] { return adapted_text(*known, planning.text); })) {
      planning.query = analyze_text(adapted, planning.parameters);
      planning.text = adapted;
    }
  }
  return planning.run();
}

}  // namespace cleave::extension
