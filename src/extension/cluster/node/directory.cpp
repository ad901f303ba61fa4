#include "extension/cluster/node/directory.h"

#include "extension/catalog/scan.h"
#include "extension/catalog/server_notes.h"
#include "extension/cluster/node/identity.h"
#include "extension/cluster/node/seat.h"
#include "extension/pg/spi.h"
#include "extension/pg/system_row.h"

extern "C" {
#include "access/xlog.h"
#include "catalog/pg_database.h"
#include "storage/lmgr.h"
}

namespace cleave::extension {
namespace {

std::string prefix_of(DatabaseId database) { return fmt::format("node {} ", database.value()); }

// pg_upgrade's folder is often renamed before the server first starts in earnest.
constexpr const char* kSeatAfterUpgrade = "upgraded";
constexpr const char* kRestorePoint = "point ";

// A copy forgets the original's seat, with which its own standbys would pass for the original's.
std::string seat_for(DatabaseId database, NodeId node) {
  const std::vector<ListedNode> listed = listed_workers(database);
  const auto known =
      std::ranges::find(listed, node, [](const ListedNode& each) { return each.node.id; });
  return known != listed.end() && known->is_inherited() ? "" : own_seat();
}

void lock_listing() {
  // The server's own locks on objects have zero in the third place.
  pg_call(LockSharedObject, DatabaseRelationId, MyDatabaseId, 0xC1EA, ExclusiveLock);
}

// The coordinator has one too, which keeps the cluster's id while there is no worker. In place of a
// seat it has the run before pg_upgrade.
std::vector<ServerNote> notes_for(DatabaseId database, const std::string& cluster,
                                  std::vector<ClusterNode> nodes) {
  nodes.push_back({kCoordinator, "", 0, 0});
  std::vector<ServerNote> notes;
  for (const ClusterNode& node : nodes) {
    const std::string id = std::to_string(node.id.value());
    notes.push_back(
        {prefix_of(database) + id,
         {std::to_string(database.value()), cluster, id, node.host, std::to_string(node.port),
          node.id == kCoordinator ? run_before_upgrade(database) : seat_for(database, node.id)}});
  }
  std::ranges::sort(notes, {}, &ServerNote::key);
  return notes;
}

std::vector<ListedNode> workers_in(const std::vector<ServerNote>& notes) {
  std::vector<ListedNode> workers;
  for (const ServerNote& note : notes) {
    const Row row({note.fields.begin(), note.fields.end()});
    if (row.get<NodeId>(2) == kCoordinator) continue;
    workers.push_back({row.get<DatabaseId>(0),
                       row.get<std::string>(1),
                       {row.get<NodeId>(2), row.get<std::string>(3), row.get<int>(4), 0},
                       note.fields.at(5)});
  }
  return workers;
}

// The template's slots were not copied.
void take_identity(const std::string& cluster) {
  const InternalWrites internal;
  Session& catalog = catalog_session();
  catalog.execute(sql("UPDATE cleave_internal.membership SET cluster_id = {}", Text{cluster}));
  catalog.execute(
      sql("DELETE FROM cleave_internal.spread_slot WHERE slot_name NOT IN"
          " (SELECT slot_name FROM pg_replication_slots WHERE database = current_database())"));
  next_command();
}

}  // namespace

bool ListedNode::is_inherited() const { return seat != kSeatAfterUpgrade && seat != own_seat(); }

std::vector<ListedNode> listed_workers() { return workers_in(read_notes("node ")); }

std::vector<ListedNode> listed_workers(DatabaseId database) {
  return workers_in(read_notes(prefix_of(database)));
}

std::optional<std::string> listed_cluster(DatabaseId database) {
  const std::vector<ServerNote> notes = read_notes(prefix_of(database));
  return notes.empty() ? std::nullopt : std::optional{notes.front().fields.at(1)};
}

void list_cluster(DatabaseId database, const std::string& cluster,
                  const std::vector<ClusterNode>& workers) {
  const std::vector<ServerNote> wanted = notes_for(database, cluster, workers);
  if (read_notes(prefix_of(database)) == wanted) return;
  unlist_cluster(database);
  std::ranges::for_each(wanted, add_note);
}

void list_upgraded_cluster(DatabaseId database, const std::string& cluster,
                           const std::vector<ClusterNode>& workers,
                           const std::optional<std::string>& run) {
  std::vector<ServerNote> notes = notes_for(database, cluster, workers);
  unlist_cluster(database);
  for (ServerNote& note : notes) {
    note.fields.back() = run == "" ? "" : kSeatAfterUpgrade;
    if (&note == &notes.front()) note.fields.back() = run.value_or("");
    add_note(note);
  }
}

std::string run_before_upgrade(DatabaseId database) {
  const std::vector<ServerNote> notes = read_notes(prefix_of(database));
  return notes.empty() ? "" : notes.front().fields.back();
}

void unlist_cluster(DatabaseId database) {
  for (const ServerNote& note : read_notes(prefix_of(database))) delete_note(note.key);
}

void update_directory() {
  const DatabaseId database{MyDatabaseId};
  const auto is_up_to_date = [&] {
    const std::optional<Identity> own = stored_identity();
    return read_notes(prefix_of(database)) ==
           (own && own->node == kCoordinator ? notes_for(database, own->cluster, worker_nodes())
                                             : std::vector<ServerNote>{});
  };
  if (is_up_to_date()) return;
  if (extension_installed()) lock_node_list();
  lock_listing();
  const std::optional<Identity> own = stored_identity();
  if (!own || own->node != kCoordinator) return unlist_cluster(database);
  const std::string cluster = listed_cluster(database).value_or(own->cluster);
  if (cluster != own->cluster) take_identity(cluster);
  list_cluster(database, cluster, worker_nodes());
}

void list_as_own(NodeId worker) {
  lock_node_list();
  lock_listing();
  delete_note(prefix_of(DatabaseId{MyDatabaseId}) + std::to_string(worker.value()));
  next_command();
  update_directory();
}

void begin_restore_point(const std::string& name, const std::string& pass) {
  add_note_at_once(
      {kRestorePoint + name, {fmt::format("{:016X}", pg_call(GetXLogInsertRecPtr)), pass}});
}

void finish_restore_point(const std::string& name) { delete_note(kRestorePoint + name); }

bool is_unfinished_restore_point(const std::string& name) {
  return std::ranges::count(read_notes(kRestorePoint), kRestorePoint + name, &ServerNote::key) != 0;
}

std::string pass_of_restore_point() {
  const std::vector<ServerNote> notes = read_notes(kRestorePoint);
  return notes.empty() ? "" : std::ranges::max(notes, {}, &ServerNote::fields).fields.at(1);
}

Sql directory_query() {
  return sql(R"(WITH note AS MATERIALIZED (
                  SELECT label::text[] AS field FROM pg_shseclabel
                  WHERE classoid = 0 AND starts_with(provider, 'cleave node '))
                SELECT datname, field[2], field[3], field[4], field[5]
                FROM note JOIN pg_database ON oid = field[1]::oid WHERE field[3] <> '0')");
}

}  // namespace cleave::extension
