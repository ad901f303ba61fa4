#include "extension/cluster/reference/changes.h"

#include <list>

#include "extension/catalog/lookup.h"
#include "extension/cluster/node/protocol.h"
#include "extension/cluster/request/command.h"
#include "extension/cluster/request/introduction.h"
#include "extension/cluster/serializable/conflicts.h"
#include "extension/pg/names.h"
#include "extension/pg/system_row.h"
#include "extension/pg/tuple/codec.h"

extern "C" {
#include "access/heapam.h"
#include "access/xact.h"
#include "catalog/namespace.h"
#include "commands/trigger.h"
#include "storage/sinval.h"
#include "utils/lsyscache.h"
#include "utils/plancache.h"
#include "utils/snapmgr.h"
}

namespace cleave::extension {
namespace {

constexpr std::size_t kRowBatchBytes = std::size_t{1} << 20U;

// In the order in which they are sent. Triggers can report the loss of a row before its gain, so
// the loss of one that this transaction made must wait until all gains are known.
enum class RowFate : std::uint8_t { gained, lost, gained_and_lost };

// As whom the functions of the copies' indexes and domains run: for a change, as whoever made it.
struct RowWriter {
  // InvalidOid for the table's owner.
  Oid role;
  std::string search_path;

  bool operator==(const RowWriter&) const = default;

  static RowWriter current() {
    return {pg_call(superuser) ? InvalidOid : GetUserId(), namespace_search_path};
  }
  static RowWriter for_filling(Oid table) {
    return {InvalidOid, to_sql(Identifier{qualified_name(table).schema}).text() + ", public"};
  }
};

struct RowBatch {
  Oid table;
  RowWriter writer;
  RowFate fate;
  // Of the subtransaction that made the changes.
  int level;
  // Of the inner one that has sent them. If that is rolled back, they are due again.
  std::optional<int> sent_at;
  std::string rows;
};

struct ReferenceChanges {
  ~ReferenceChanges() {
    if (plans_avoid_copies) ResetPlanCache();
  }

  std::list<RowBatch> batches;
  std::set<Oid> tables;
  bool plans_avoid_copies = false;
};

ReferenceChanges& changes() { return Transaction::part<ReferenceChanges>(); }
std::list<RowBatch>& row_batches() { return changes().batches; }
bool has_batches() {
  return Transaction::find<ReferenceChanges>() != nullptr && !row_batches().empty();
}

// Only this session's.
void drop_plans_using(Oid table) {
  SharedInvalidationMessage message{};
  message.rc = {SHAREDINVALRELCACHE_ID, MyDatabaseId, table};
  pg_call(LocalExecuteInvalidationMessage, &message);
}

bool is_newer_than_snapshot(Oid table) {
  if (!ActiveSnapshotSet()) return false;
  const Oid list = pg_call([] {
    return get_relname_relid("reference_table", get_namespace_oid("cleave_internal", false));
  });
  return std::ranges::any_of(
      SystemRow::matching(list, InvalidOid, {{1, table}}), [](const SystemRow& row) {
        return pg_call([&] {
          return XidInMVCCSnapshot(HeapTupleHeaderGetXmin(row.tuple()->t_data),
                                   GetActiveSnapshot());
        });
      });
}

std::vector<NodeId> all_workers() {
  std::vector<NodeId> ids;
  for (const ClusterNode& node : worker_nodes()) ids.push_back(node.id);
  return ids;
}

void run_on_nodes(const std::vector<NodeId>& nodes, const Sql& statement,
                  std::optional<std::string_view> rows = {}) {
  const InternalWrites internal;
  std::vector<Reply> replies;
  replies.reserve(nodes.size());
  for (const NodeId node : nodes) replies.push_back(NodeSession(node).start(statement, rows));
  for (const Reply& reply : replies) reply.wait();
}

void send_rows(Oid table, const std::vector<NodeId>& nodes, const RowWriter& writer, RowFate fate,
               std::string_view rows) {
  std::string body;
  remote::put(body, writer.role != InvalidOid ? role_name(writer.role) : "");
  remote::put(body, writer.search_path);
  if (writer.role != InvalidOid) {
    for (const NodeId node : nodes) introduce(writer.role, join(node, Access::write));
  }
  run_on_nodes(nodes,
               sql("SELECT cleave_internal.write_copy({}, {}, $1)", regclass_text(table),
                   fate == RowFate::gained),
               body += rows);
}

void mark_sent(RowBatch& batch) {
  batch.sent_at = GetCurrentTransactionNestLevel();
  if (batch.sent_at == batch.level) batch.rows.clear();
}

void forget_sent_batches() {
  std::erase_if(row_batches(), [](const RowBatch& batch) { return batch.sent_at == batch.level; });
}

void send_batch(RowBatch& batch) {
  send_rows(batch.table, all_workers(), batch.writer, batch.fate, batch.rows);
  mark_sent(batch);
}

void append_row(Relation table, const RowCodec& codec, HeapTuple row, std::string& out) {
  const Arena scratch;
  const AllocateIn in_scratch(scratch);
  RowValues values(table->rd_att->natts);
  pg_call([&] { values.deform(row, table->rd_att); });
  codec.write(values, out);
}

void note_row(Relation table, HeapTuple row, RowFate fate) {
  const int level = GetCurrentTransactionNestLevel();
  const RowWriter writer = RowWriter::current();
  auto batch = row_batches().rbegin();
  while (batch != row_batches().rend() && batch->level == level &&
         (batch->table != table->rd_id || batch->fate != fate || batch->writer != writer ||
          batch->rows.size() >= kRowBatchBytes)) {
    ++batch;
  }
  if (batch == row_batches().rend() || batch->level != level) {
    row_batches().push_back({table->rd_id, writer, fate, level, std::nullopt, {}});
    batch = row_batches().rbegin();
    // So that the statement fails, rather than the commit, if a worker is down.
    for (const NodeId node : all_workers()) join(node, Access::write);
  }
  append_row(table, RowCodec(table->rd_att), row, batch->rows);
  if (batch->rows.size() < kRowBatchBytes || fate == RowFate::gained_and_lost) return;
  send_batch(*batch);
  forget_sent_batches();
}

}  // namespace

void note_reference_change(Relation table, HeapTuple lost, HeapTuple gained) {
  // For the readers of its copies.
  track_write(table);
  if (changes().tables.insert(table->rd_id).second) drop_plans_using(table->rd_id);
  if (lost != nullptr) {
    const bool is_own = TransactionIdIsCurrentTransactionId(HeapTupleHeaderGetXmin(lost->t_data));
    note_row(table, lost, is_own ? RowFate::gained_and_lost : RowFate::lost);
  }
  if (gained != nullptr) note_row(table, gained, RowFate::gained);
}

void send_reference_changes() {
  if (!has_batches()) return;
  for (const RowFate fate : {RowFate::gained, RowFate::lost, RowFate::gained_and_lost}) {
    for (RowBatch& batch : row_batches()) {
      if (batch.fate == fate && !batch.sent_at && is_reference_table(batch.table) &&
          !AfterTriggerPendingOnRel(batch.table)) {
        send_batch(batch);
      }
    }
  }
  forget_sent_batches();
}

bool may_read_copies(Oid table) {
  const bool may = !changes().tables.contains(table) && !is_newer_than_snapshot(table);
  changes().plans_avoid_copies |= !may;
  return may;
}

void fill_copies(Oid table, const std::vector<NodeId>& nodes) {
  const OpenRelation relation(table, AccessShareLock);
  const RowCodec codec(relation->rd_att);
  pg_call(CommandCounterIncrement);
  // The transaction's own snapshot may be older than rows that were committed before the lock.
  Snapshot snapshot = pg_call([] { return RegisterSnapshot(GetLatestSnapshot()); });
  TableScanDesc scan = pg_call(table_beginscan, relation.get(), snapshot, 0, nullptr);
  const RowWriter writer = RowWriter::for_filling(table);
  std::string rows;
  while (HeapTuple row = pg_call(heap_getnext, scan, ForwardScanDirection)) {
    append_row(relation.get(), codec, row, rows);
    if (rows.size() < kRowBatchBytes) continue;
    send_rows(table, nodes, writer, RowFate::gained, rows);
    rows.clear();
  }
  if (!rows.empty()) send_rows(table, nodes, writer, RowFate::gained, rows);
  pg_call(table_endscan, scan);
  pg_call(UnregisterSnapshot, snapshot);
}

void refill_copies(Oid table) {
  for (RowBatch& batch : row_batches()) {
    if (batch.table == table && !batch.sent_at) mark_sent(batch);
  }
  forget_sent_batches();
  if (worker_nodes().empty()) return;
  run_on_nodes(all_workers(), sql("TRUNCATE ONLY {}", qualified_name(table)));
  fill_copies(table, all_workers());
}

// Joins small batches, so that many subtransactions do not make as many requests.
void hand_reference_changes_to_parent() {
  if (!has_batches()) return;
  const int level = GetCurrentTransactionNestLevel();
  std::list<RowBatch> inner;
  while (!row_batches().empty() && row_batches().back().level == level) {
    inner.splice(inner.begin(), row_batches(), std::prev(row_batches().end()));
  }
  for (RowBatch& batch : row_batches()) {
    if (batch.sent_at == level) batch.sent_at = level - 1;
  }
  forget_sent_batches();
  for (RowBatch& batch : inner) {
    const auto sibling = std::ranges::find_if(row_batches(), [&](const RowBatch& other) {
      return other.level == level - 1 && other.table == batch.table && other.fate == batch.fate &&
             other.writer == batch.writer && other.rows.size() < kRowBatchBytes;
    });
    --batch.level;
    if (sibling == row_batches().end()) {
      row_batches().push_back(std::move(batch));
    } else {
      sibling->rows += batch.rows;
    }
  }
}

void drop_reference_changes() {
  if (!has_batches()) return;
  const int level = GetCurrentTransactionNestLevel();
  std::erase_if(row_batches(), [&](const RowBatch& batch) { return batch.level >= level; });
  for (RowBatch& batch : row_batches()) {
    if (batch.sent_at == level) batch.sent_at.reset();
  }
}

}  // namespace cleave::extension
