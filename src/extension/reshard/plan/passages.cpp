#include "extension/reshard/plan/passages.h"

#include <numeric>

#include "extension/catalog/lookup.h"
#include "extension/cluster/request/command.h"
#include "extension/pg/names.h"
#include "extension/pg/scope.h"
#include "extension/pg/spi.h"

extern "C" {
#include "commands/dbcommands.h"
#include "pgstat.h"
#include "postmaster/postmaster.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"
}

namespace cleave::extension {
namespace {

bool overlap(Slice one, Slice other) {
  const std::uint32_t common = std::gcd(one.modulus, other.modulus);
  return one.remainder % common == other.remainder % common;
}

// Names and plugins.
Rows slots_on(NodeId node) {
  const Sql query =
      sql("SELECT slot_name, plugin FROM pg_replication_slots"
          " WHERE database = current_database() AND plugin <> 'cleave'"
          " AND wal_status IS DISTINCT FROM 'lost' ORDER BY 1");
  return node == kCoordinator ? catalog_session().query(query)
                              : NodeSession(node, Access::read).query(query);
}

bool has_slot(const Rows& slots, const std::string& name) {
  return std::ranges::count(slots, name,
                            [](const Row& slot) { return slot.get<std::string>(0); }) != 0;
}

// A slot that has a namesake on the other node is that slot's client's.
bool may_follow(const std::string& name, const Rows& from, const Rows& to) {
  return std::ranges::any_of(to, [&](const Row& slot) {
    const auto other = slot.get<std::string>(0);
    return other == name || !has_slot(from, other);
  });
}

// The copy of each node's own rows would miss or double those that move meanwhile.
void require_no_initial_copy(const Request& request, NodeId node, const Rows& slots) {
  for (const Row& slot : slots) {
    const auto name = slot.get<std::string>(0);
    if (!name.starts_with("pg_") || name.find("_sync_") == std::string::npos) continue;
    throw request.refusal(sqlstate::kInUse)
        .with_detail(R"(A subscription is copying a table from node {}, with slot "{}".)",
                     node.value(), name)
        .with_hint(
            "Wait until it is done. If it copies another table, SET cleave.require_slots = off.");
  }
}

bool has_been_written(const PlannedTable& table) {
  const auto is_locked_for_writing = [](Oid relation) {
    return pg_call(CheckRelationOidLockedByMe, relation, RowExclusiveLock, /*orstronger=*/false);
  };
  return is_locked_for_writing(table.table) ||
         std::ranges::any_of(table.sources, is_locked_for_writing, &Source::relation);
}

std::string conninfo_value(std::string_view value) {
  if (value.find_first_of(" '\\") == std::string_view::npos) return std::string{value};
  std::string quoted = "'";
  for (const char letter : value) {
    if (letter == '\'' || letter == '\\') quoted += '\\';
    quoted += letter;
  }
  return quoted + "'";
}

std::string remedy(const Row& slot, NodeId to, const std::set<Oid>& publications) {
  const auto name = slot.get<std::string>(0);
  const std::string own_slot = fmt::format("{} on node {}",
                                           sql("SELECT pg_create_logical_replication_slot({}, {})",
                                               Text{name}, Text{slot.get<std::string>(1)})
                                               .text(),
                                           to.value());
  if (publications.empty()) return fmt::format("Run {} and read that slot too.", own_slot);
  const ClusterNode node =
      to == kCoordinator ? ClusterNode{to, "COORDINATOR", PostPortNumber, 0} : find_node(to);
  std::vector<Identifier> names;
  names.reserve(publications.size());
  for (const Oid id : publications) names.push_back({pg_call(get_publication_name, id, false)});
  const Sql subscribe =
      sql("CREATE SUBSCRIPTION {} CONNECTION {} PUBLICATION {} WITH (copy_data = false)",
          Identifier{fmt::format("{}_node_{}", name, to.value())},
          Text{fmt::format("host={} port={} dbname={}", conninfo_value(node.host), node.port,
                           conninfo_value(pg_call(get_database_name, MyDatabaseId)))},
          names);
  return fmt::format(
      "On a subscriber, run {}{}. For another client, run {} and read that slot too.",
      subscribe.text(), names.size() > 1 ? ", with the publications that it reads now" : "",
      own_slot);
}

// As when a migration creates a table and distributes it.
bool has_no_past(const PlannedTable& table) {
  const OpenRelation relation(table.table, NoLock);
  return table.is_plain() && relation->rd_createSubid != InvalidSubTransactionId &&
         pgstat_track_counts &&
         (relation->pgstat_info == nullptr || relation->pgstat_info->trans == nullptr);
}

}  // namespace

std::set<Passage> passages_of(const PlannedTable& table) {
  std::set<Passage> passages;
  if (!table.moves_rows() || workers_in({table}).empty()) return passages;
  const std::optional<DistributedTable> now = find_distributed_table(table.table);
  const bool same_hash =
      now && table.distribution && now->distribution_column == table.distribution->column;
  for (const Source& source : table.sources) {
    const Slice slice = same_hash ? find_shard(source.relation).value().slice : Slice{};
    for (const Target& target : table.targets) {
      if (source.node != target.node && overlap(slice, target.slice)) {
        passages.insert({source.node, target.node});
      }
    }
  }
  return passages;
}

void order_streams_across(JobId job, const Plan& plan) {
  for (const PlannedTable& table : plan) {
    if (has_no_past(table)) continue;
    for (const Passage passage : passages_of(table)) order_streams_along(passage, table.table, job);
  }
}

void require_readers_follow(const Request& request, const PlannedTable& table) {
  const std::set<Oid> publications = publications_of(table.table);
  std::map<NodeId, Rows> slots;
  for (const auto& [from, to] : passages_of(table)) {
    for (const NodeId node : {from, to}) {
      if (!slots.contains(node)) slots[node] = slots_on(node);
      if (!publications.empty()) require_no_initial_copy(request, node, slots[node]);
    }
    for (const Row& slot : slots[from]) {
      // wal2json needs no publication.
      if (publications.empty() && slot.get<std::string>(1) != "wal2json") continue;
      // A worker's part of a transaction is sent whole, and two workers may each have to go first.
      if (from != kCoordinator && has_been_written(table)) {
        throw request.refusal(sqlstate::kActiveTransaction)
            .with_detail(
                R"(This transaction has changed "{}", and its clients could get those changes after later ones.)",
                relation_name(table.table))
            .with_hint("Commit first, or SET cleave.require_slots = off.");
      }
      if (may_follow(slot.get<std::string>(0), slots[from], slots[to])) continue;
      throw request.refusal(sqlstate::kWrongState)
          .with_detail(
              R"(Slot "{}" on node {} delivers the changes of "{}". Node {} has no replication slot for its client, which would miss those made there.)",
              slot.get<std::string>(0), from.value(), relation_name(table.table), to.value())
          .with_hint("{} To go on without, SET cleave.require_slots = off.",
                     remedy(slot, to, publications));
    }
  }
}

}  // namespace cleave::extension
