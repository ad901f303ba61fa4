#include "extension/reshard/steps/workers.h"

#include "extension/capture/publication/copies.h"
#include "extension/catalog/lookup.h"
#include "extension/catalog/scan.h"
#include "extension/cluster/mirror/stand_ins.h"
#include "extension/cluster/mirror/table.h"
#include "extension/pg/names.h"
#include "extension/pg/spi.h"
#include "extension/pg/system_row.h"

extern "C" {
#include "catalog/pg_authid.h"
}

namespace cleave::extension {
namespace {

Plan share_of(const Plan& plan, NodeId node) {
  Plan share;
  for (PlannedTable table : plan) {
    std::erase_if(table.sources, [&](const Source& source) { return source.node != node; });
    std::erase_if(table.targets, [&](const Target& target) { return target.node != node; });
    if (!table.moves_rows()) continue;
    // A shell stays partitioned until it is dropped.
    if (!table.distribution) {
      const DistributedTable now = find_distributed_table(table.table).value();
      table.distribution = {now.distribution_column, now.colocation, now.default_group};
    }
    share.push_back(std::move(table));
  }
  return share;
}

}  // namespace

void share_plan(JobId job, const Plan& plan) {
  if (workers_in(plan).empty()) return;
  send_publications(workers_in(plan));
  keep_publications_still();
  for (const NodeId node : workers_in(plan)) {
    const Plan share = share_of(plan, node);
    for (const PlannedTable& table : share) {
      const ActAs with_callers_path(BOOTSTRAP_SUPERUSERID, table.search_path);
      mirror_table(node, table.table, table.distribution->column);
    }
    NodeSession worker(node);
    store_plan(worker, job, share,
               [](Oid relation) { return sql("{}::regclass", regclass_text(relation)); });
    republish(node);
  }
}

OnWorkers::OnWorkers(const Plan& plan, const Sql& statement, Access access) {
  const std::set<NodeId> involved = workers_in(plan);
  // One that was down may have been removed while the job was cleaning up.
  for (const ClusterNode& node : worker_nodes()) {
    if (involved.contains(node.id))
      replies_.push_back(NodeSession(node.id, access).start(statement));
  }
}

std::vector<Row::Field> OnWorkers::finish() {
  std::vector<Row::Field> values;
  values.reserve(replies_.size());
  for (const Reply& reply : replies_)
    values.push_back(NodeSession::rows_of(reply).at(0).fields().at(0));
  return values;
}

void drop_empty_shells(const Plan& plan) {
  for (const PlannedTable& table : plan) {
    if (this_node() == kCoordinator || !relation_exists(table.table) ||
        !shards_of(table.table).empty())
      continue;
    delete_from_catalog(CatalogTable::distributed_table, {0, table.table});
    delete_from_catalog(CatalogTable::horizon, {0, table.table});
    const QualifiedName name = qualified_name(table.table);
    drop_object(address_of(RelationRelationId, table.table));
    next_command();
    catalog_session().execute(sql("SELECT cleave_internal.make_stand_in({}, {}, NULL)",
                                  Text{name.schema}, Text{name.name}));
  }
}

}  // namespace cleave::extension
