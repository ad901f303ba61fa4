#include "driver/extents.h"

#include <set>

namespace cleave::driver {
namespace {

// `catalog` lists the relations on every node, and `id` is the column by which all know them.
Extents measure(Run& run, const Sql& catalog, const Sql& id, const Sql& file) {
  Extents extents;
  std::map<std::int64_t, std::pair<RelationId, job::FileId>> listed;
  std::set<NodeId> nodes;
  for (const Row& row : run.home().query(
           sql("SELECT {}, relation::oid, coalesce({}, 0), table_name::oid, node_id FROM {}"
               " WHERE job_id = {} AND relation IS NOT NULL",
               id, file, catalog, run.job()))) {
    listed[row.get<std::int64_t>(0)] = {row.get<RelationId>(1), row.get<job::FileId>(2)};
    extents.places[row.get<RelationId>(1)] = {row.get<RelationId>(3), row.get<NodeId>(4)};
    nodes.insert(row.get<NodeId>(4));
  }
  for (const NodeId node : nodes) {
    // It may wait for a lock, and the job must go on listening meanwhile.
    for (
        const Row& row : run.connect(node).query(sql(
            R"(SELECT {}, pg_relation_size(relation) / current_setting('block_size')::int, pg_table_size(relation),
                       CASE WHEN reltuples > 0 THEN reltuples::bigint ELSE pg_stat_get_live_tuples(oid) END
                FROM {} JOIN pg_class ON oid = relation WHERE job_id = {} AND node_id = {} ORDER BY 1)",
            id, catalog, run.job(), node))) {
      const auto [relation, file_id] = listed.at(row.get<std::int64_t>(0));
      extents.sizes.push_back(
          {relation, file_id, row.get<std::uint32_t>(1), row.get<std::uint64_t>(2)});
      extents.estimated_rows += row.get<std::int64_t>(3);
    }
  }
  return extents;
}

}  // namespace

Extents measure_sources(Run& run) {
  return measure(run, sql("cleave_internal.job_source"), sql("known_as"), sql("file"));
}

Extents measure_targets(Run& run) {
  return measure(run, sql("cleave_internal.job_target"), sql("shard_id"), sql("NULL"));
}

std::map<RelationId, job::FileId> files_of_sources(Run& run) {
  std::map<RelationId, job::FileId> files;
  for (const Row& row : run.home().query(
           sql("SELECT known_as, pg_relation_filenode(relation) FROM cleave_internal.job_source"
               " WHERE job_id = {} AND relation IS NOT NULL",
               run.job()))) {
    files[row.get<RelationId>(0)] = row.get<job::FileId>(1);
  }
  return files;
}

}  // namespace cleave::driver
