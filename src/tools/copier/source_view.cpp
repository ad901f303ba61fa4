#include "tools/copier/source_view.h"

#include <libpq-fe.h>

#include <algorithm>
#include <set>

#include "core/pq/replication.h"
#include "tools/copier/checks.h"
#include "tools/copier/partition_layout.h"
#include "tools/copier/position.h"
#include "tools/copier/publication.h"
#include "tools/program/report.h"
#include "tools/stream/slots.h"

namespace cleave::copier {
namespace {

Sql begin_reading() { return sql("BEGIN READ ONLY ISOLATION LEVEL REPEATABLE READ"); }

void import_snapshot(Session& reader, const std::string& name) {
  reader.execute(sql("{}; SET TRANSACTION SNAPSHOT {}", begin_reading(), Text{name}));
}

Error source_changed() { return {sqlstate::kStartOver, "the source's layout has just changed"}; }

std::vector<QualifiedName> sources_of(const Task& task) {
  std::vector<QualifiedName> names;
  names.reserve(task.tables.size());
  for (const Table& table : task.tables) names.push_back(table.source);
  return names;
}

std::vector<Heap> heaps_of(const Task& task, Session& coordinator) {
  const Sql placed = stream::has_cleave(coordinator)
                         ? sql("SELECT shard_name, node_id FROM cleave.shards")
                         : sql("SELECT '', 0");
  std::vector<Sql> tables;
  for (const Table& table : task.tables)
    tables.push_back(sql("({}, {}::oid)", tables.size(), regclass(table.source)));
  std::vector<Heap> heaps;
  for (const Row& row : coordinator.query(sql(
           R"(SET jit = off;
              WITH RECURSIVE placed (name, node_id) AS MATERIALIZED ({}), member (number, relation) AS (
                  VALUES {}
                UNION ALL
                  SELECT number, inhrelid FROM member JOIN pg_inherits ON inhparent = relation
                                               JOIN pg_class c ON c.oid = inhrelid AND relispartition)
              SELECT number, coalesce(node_id, 0), nspname, relname
              FROM member JOIN pg_class c ON c.oid = relation
                     JOIN pg_namespace n ON n.oid = relnamespace
                     LEFT JOIN placed ON name = c.oid::regclass::text
              WHERE relkind <> 'p' ORDER BY number, c.oid)",
           placed, tables))) {
    heaps.push_back(
        {row.get<int>(0), row.get<NodeId>(1), {row.get<std::string>(2), row.get<std::string>(3)}});
  }
  return heaps;
}

// A transaction that moves a row between two nodes must not fall between their snapshots.
// The writers wait until the session ends.
void pause_writers(const Task& task, Session& coordinator) {
  std::set<NodeId> nodes;
  for (const Heap& heap : heaps_of(task, coordinator)) nodes.insert(heap.node);
  if (nodes.size() < 2) return;
  try {
    coordinator.execute(
        sql("BEGIN; SET LOCAL lock_timeout = 100; LOCK {} IN SHARE MODE", sources_of(task)));
  } catch (const Error& error) {
    if (error.state() != sqlstate::kInsufficientPrivilege) throw;
    coordinator.execute(sql("ROLLBACK"));
    program::report_warning(
        "the role may not lock the source against writes, so a row that changes "
        "its node just now can be missed or doubled");
  }
}

// A name can come to mean another snapshot after a restart, hence the contents.
bool try_import(Session& reader, const std::string& name, const std::string& contents) {
  try {
    import_snapshot(reader, name);
    if (reader.value<std::string>(sql("SELECT pg_current_snapshot()")) == contents) return true;
  } catch (const Error& error) {
    const SqlState state = error.state();
    if (state != sqlstate::kInvalidParameter && state != sqlstate::kUndefinedObject &&
        state != sqlstate::kWrongState && state != sqlstate::kNotSupported) {
      throw;
    }
  }
  reader.execute(sql("ROLLBACK"));
  return false;
}

}  // namespace

SourceView SourceView::take(const Task& task, Session& target, pq::Waiter& waiter) {
  pq::Connection present = stream::open_session(task.options.from, waiter);
  const stream::Nodes nodes = task.source_nodes(present);
  SourceView view;
  for (const auto& [node, address] : nodes) {
    view.readers_.emplace(node, stream::open_session(address, waiter));
    stream::check_is_node(view.reader(node), node);
    check_snapshots_last(view.reader(node));
  }
  task.slot ? create_publication(task, present) : pause_writers(task, present);
  if (task.slot) {
    record_publication(task, present, target, /*anew=*/true);
    record_layouts(task, present, target, /*anew=*/true, waiter);
  }
  // The coordinator is first, so that pin() notices any cutover between two snapshots.
  for (auto& [node, reader] : view.readers_) {
    if (!task.slot) {
      reader.execute(sql("{}; SELECT", begin_reading()));
      continue;
    }
    pq::Connection sender = stream::open_session(pq::for_replication(nodes.at(node)), waiter);
    // A steward that has lost its lease must not replace the slot that its successor made.
    sender.execute(sql("SELECT pg_advisory_lock(hashtextextended({}, 0))", Text{*task.slot}));
    target.execute(sql("SELECT"));
    stream::drop_slot_if_exists(sender, *task.slot);
    const pq::NewSlot slot = pq::create_slot(sender, {*task.slot}, {"pgoutput"});
    import_snapshot(reader, slot.snapshot);
    target.execute(store_position(task, node, slot.start));
  }
  if (PQtransactionStatus(present.native()) != PQTRANS_IDLE) present.execute(sql("ROLLBACK"));
  if (task.slot && stream::has_cleave(present)) {
    present.execute(sql("SELECT cleave.spread_slot({})", Text{*task.slot}));
  }
  view.pin(task, present);
  return view;
}

std::optional<SourceView> SourceView::join(const Task& task, Session& target, pq::Waiter& waiter) {
  const Rows published = target.query(
      sql("SELECT node_id, name, contents FROM cleave_copy.snapshot WHERE task_id = {}", task.id));
  if (published.empty()) return std::nullopt;
  pq::Connection present = stream::open_session(task.options.from, waiter);
  SourceView view;
  for (const auto& [node, address] : task.source_nodes(present)) {
    Rows offers = published;
    std::erase_if(offers, [id = node](const Row& row) { return row.get<NodeId>(0) != id; });
    if (offers.empty()) continue;
    pq::Connection reader = stream::open_session(address, waiter);
    if (std::ranges::none_of(offers, [&](const Row& row) {
          return try_import(reader, row.get<std::string>(1), row.get<std::string>(2));
        })) {
      return std::nullopt;
    }
    view.readers_.emplace(node, std::move(reader));
  }
  view.pin(task, present);
  return view;
}

// The locks come after the snapshots, so what happened in between has to be ruled out. They give
// way soon: a thread must not queue behind a statement that waits for the other threads.
void SourceView::pin(const Task& task, Session& present) {
  const auto lock = [](Session& reader, const Sql& relations) {
    reader.execute(sql("SET lock_timeout = 500; LOCK {} IN ACCESS SHARE MODE", relations));
  };
  lock(reader(kCoordinator), to_sql(sources_of(task)));
  heaps_ = heaps_of(task, reader(kCoordinator));
  if (!std::ranges::equal(heaps_, heaps_of(task, present), [](const Heap& one, const Heap& other) {
        return one.node == other.node && shown(one.name) == shown(other.name);
      })) {
    throw source_changed();
  }
  for (Heap& heap : heaps_) {
    if (!readers_.contains(heap.node)) throw source_changed();
    if (heap.node != kCoordinator) lock(reader(heap.node), to_sql(heap.name));
    const Rows found = reader(heap.node).query(sql(
        "SELECT relfilenode, pg_relation_size(oid) / current_setting('block_size')::int,"
        " pg_table_size(oid), CASE WHEN reltuples > 0 AND relpages > 0 THEN reltuples / relpages"
        " ELSE 0 END, pg_stat_get_live_tuples(oid) FROM pg_class WHERE oid = {}"
        " AND relfilenode = pg_relation_filenode(oid) AND (relispartition OR {})",
        regclass(heap.name), heap.node == kCoordinator));
    if (found.empty()) throw source_changed();
    heap.file = found[0].get<job::FileId>(0);
    heap.blocks = found[0].get<std::int64_t>(1);
    heap.bytes = found[0].get<std::int64_t>(2);
    heap.estimated_rows = found[0].get<double>(3) * static_cast<double>(heap.blocks);
    if (heap.estimated_rows == 0) heap.estimated_rows = found[0].get<double>(4);
  }
  // A scan of the whole heap for each chunk would take quadratic time.
  for (auto& [node, reader] : readers_) {
    reader.execute(sql("SET enable_seqscan = off; SET enable_tidscan = on; SET jit = off"));
  }
}

void SourceView::publish(const Task& task, Session& target) {
  for (auto& [node, reader] : readers_) {
    const Row row = reader.row(sql("SELECT pg_export_snapshot(), pg_current_snapshot()"));
    target.execute(
        sql("INSERT INTO cleave_copy.snapshot VALUES ({}, {}, {}, {}) ON CONFLICT DO NOTHING",
            task.id, node, Text{row.get<std::string>(0)}, Text{row.get<std::string>(1)}));
  }
}

const Heap* SourceView::find(NodeId node, job::FileId file) const {
  const auto found = std::ranges::find_if(
      heaps_, [&](const Heap& heap) { return heap.node == node && heap.file == file; });
  return found == heaps_.end() ? nullptr : &*found;
}

bool SourceView::intact() const {
  return std::ranges::all_of(readers_, [](const auto& entry) {
    return PQtransactionStatus(entry.second.native()) == PQTRANS_INTRANS;
  });
}

}  // namespace cleave::copier
