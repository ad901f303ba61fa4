#include "extension/reshard/record/plan.h"

#include "core/base/cached.h"
#include "extension/catalog/scan.h"
#include "extension/cluster/node/nodes.h"
#include "extension/pg/function.h"
#include "extension/pg/spi.h"

extern "C" {
#include "catalog/partition.h"
}

namespace cleave::extension {
namespace {

std::vector<std::string> texts_in(const std::optional<Datum>& array) {
  std::vector<std::string> texts;
  for (const Datum text : array ? Call::elements_of(*array) : std::vector<Datum>{}) {
    texts.emplace_back(Call::bytes_of(text));
  }
  return texts;
}

Sql as_array(const std::vector<std::string>& strings) {
  std::vector<Text> texts;
  texts.reserve(strings.size());
  for (const std::string& text : strings) texts.push_back({text});
  return strings.empty() ? sql("NULL") : sql("ARRAY[{}]", texts);
}

std::string name_in(Datum name) { return NameStr(*DatumGetName(name)); }

PlannedTable table_from(const CatalogRow& row) {
  PlannedTable table{};
  table.table = DatumGetObjectId(*row[0]);
  if (row[2]) {
    table.distribution = {name_in(*row[2]), ColocationId{DatumGetInt32(*row[3])},
                          DatumGetBool(*row[4])};
  }
  if (row[5]) {
    for (const Datum name : Call::elements_of(*row[5])) table.key_columns.push_back(name_in(name));
  }
  if (row[6]) table.definition = Call::bytes_of(*row[6]);
  table.search_path = Call::bytes_of(*row[7]);
  table.holds_rows = DatumGetBool(*row[8]);
  table.storage = {texts_in(row[9]), texts_in(row[10]),
                   row[11] ? std::optional{name_in(*row[11])} : std::nullopt};
  return table;
}

Source source_from(const CatalogRow& row) {
  Source source{DatumGetObjectId(row[3].value_or(InvalidOid)),
                {},
                {},
                NodeId{DatumGetInt32(*row[6])},
                RelationId{DatumGetObjectId(*row[7])}};
  if (row[4]) source.shard = ShardId{DatumGetInt64(*row[4])};
  if (row[5]) source.own_replica_identity = DatumGetChar(*row[5]);
  return source;
}

Target target_from(const CatalogRow& row) {
  return {ShardId{DatumGetInt64(*row[0])}, DatumGetObjectId(row[3].value_or(InvalidOid)),
          NodeId{DatumGetInt32(*row[4])}, Slice{DatumGetUInt32(*row[5]), DatumGetUInt32(*row[6])},
          ShardId{DatumGetInt64(*row[7])}};
}

Plan read_plan(JobId job) {
  std::map<Oid, PlannedTable> tables;
  const auto each_row = [job](CatalogTable table, const auto& visit) {
    return TableVisit{table, [job, visit](const CatalogRow& row) {
                        if (JobId{DatumGetInt64(*row[1])} == job) visit(row);
                      }};
  };
  const auto table_of = [&](const CatalogRow& row) -> PlannedTable& {
    return tables.at(DatumGetObjectId(*row[2]));
  };
  // A job watches its nodes while its plan is being stored there, or replaced.
  scan_catalog_together({
      each_row(CatalogTable::job_table,
               [&](const CatalogRow& row) { tables[DatumGetObjectId(*row[0])] = table_from(row); }),
      each_row(CatalogTable::job_source,
               [&](const CatalogRow& row) { table_of(row).sources.push_back(source_from(row)); }),
      each_row(CatalogTable::job_target,
               [&](const CatalogRow& row) { table_of(row).targets.push_back(target_from(row)); }),
  });

  std::multimap<int, PlannedTable*> by_depth;
  for (auto& [id, table] : tables) {
    std::ranges::sort(table.sources, {}, &Source::shard);
    std::ranges::sort(table.targets, {}, &Target::id);
    by_depth.emplace(list_length(pg_call(get_partition_ancestors, id)), &table);
  }
  Plan plan;
  for (const auto& [depth, table] : by_depth) plan.push_back(std::move(*table));
  return plan;
}

}  // namespace

bool is_here(NodeId node) { return node == this_node(); }

std::set<NodeId> workers_in(const Plan& plan) {
  std::set<NodeId> nodes;
  for (const PlannedTable& table : plan) {
    if (!table.holds_rows) continue;
    for (const Source& source : table.sources) nodes.insert(source.node);
    for (const Target& target : table.targets) nodes.insert(target.node);
  }
  nodes.erase(this_node());
  return nodes;
}

void store_plan(JobId job, const Plan& plan) {
  store_plan(catalog_session(), job, plan, [](Oid relation) { return to_sql(relation); });
}

void store_plan(Session& session, JobId job, const Plan& plan,
                const std::function<Sql(Oid)>& name) {
  std::map<std::string, std::vector<Sql>> rows;
  for (const PlannedTable& table : plan) {
    const std::optional<Distribution>& to = table.distribution;
    const Storage& storage = table.storage;
    const Sql id = name(table.table);
    rows["job_table"].push_back(
        sql("({}, {}, {}, {}, {}, {}, {}, {}, {}, {})", id, job,
            to ? sql("{}, {}, {}", Text{to->column}, to->colocation, to->default_group)
               : sql("NULL, NULL, NULL"),
            as_array(table.key_columns), Text{table.definition}, Text{table.search_path},
            table.holds_rows, as_array(storage.options), as_array(storage.toast_options),
            storage.clustered_on ? std::optional{Text{*storage.clustered_on}} : std::nullopt));
    for (const Source& source : table.sources) {
      rows["job_source"].push_back(sql("(DEFAULT, {}, {}, {}, {}, NULL, {}, {})", job, id,
                                       table.holds_rows ? name(source.relation) : sql("NULL"),
                                       source.shard, source.node, source.known_as));
    }
    for (const Target& target : table.targets) {
      rows["job_target"].push_back(sql("({}, {}, {}, NULL, {}, {}, {}, {})", target.id, job, id,
                                       target.node, target.slice.modulus, target.slice.remainder,
                                       target.becomes));
    }
  }
  for (const auto& [table, values] : rows) {
    session.execute(
        sql("INSERT INTO {} VALUES {}", QualifiedName{"cleave_internal", table}, values));
  }
}

std::shared_ptr<const Plan> plan_of(JobId job) {
  static CachedByKey<JobId::Value, std::shared_ptr<const Plan>> known;
  return known.get(catalog_version(), job.value(),
                   [&] { return std::make_shared<const Plan>(read_plan(job)); });
}

void forget_plan(JobId job) {
  catalog_session().execute(
      sql("WITH sources AS (DELETE FROM cleave_internal.job_source WHERE job_id = {}),"
          " targets AS (DELETE FROM cleave_internal.job_target WHERE job_id = {})"
          " DELETE FROM cleave_internal.job_table WHERE job_id = {}",
          job, job, job));
}

const PlannedTable* table_with(const Plan& plan, Oid relation) {
  for (const PlannedTable& table : plan) {
    if (std::ranges::count(table.sources, relation, &Source::relation) != 0 ||
        std::ranges::count(table.targets, relation, &Target::relation) != 0) {
      return &table;
    }
  }
  return nullptr;
}

}  // namespace cleave::extension
