#include "extension/query/stub/buffered_rows.h"

#include <deque>

#include "extension/query/stub/indexes.h"
#include "extension/query/stub/slot.h"
#include "extension/queue/enqueue.h"

extern "C" {
#include "access/tableam.h"
#include "access/xact.h"
#include "executor/executor.h"
}

namespace cleave::extension {
namespace {

constexpr std::size_t kBatchBytes = std::size_t{64} << 10U;
constexpr std::size_t kMostBytes = std::size_t{16} << 20U;
constexpr std::size_t kMostUnanswered = 64;
constexpr ItemPointerData kNowhere{{0, 0}, FirstOffsetNumber};

struct Batch {
  NodeId node;
  NodeRequest request;
};

// One running INSERT or COPY.
struct RowBuffer {
  CommandId command;
  int level = GetCurrentTransactionNestLevel();
  std::map<Oid, Batch> batches{};
  std::size_t bytes = 0;
  std::deque<Reply> unanswered{};
  std::unique_ptr<Enqueuer> queue{};

  // A function of the statement's may be inside a savepoint now, which must not take the rows.
  void send(Oid stub) {
    Batch& batch = batches.at(stub);
    unanswered.push_back(
        batch.request.send_through(join(batch.node, Access::write, level), Access::write));
    batches.erase(stub);
  }
  void send_all() {
    while (!batches.empty()) send(batches.begin()->first);
    bytes = 0;
  }
  void await(std::size_t may_remain) {
    for (; unanswered.size() > may_remain; unanswered.pop_front()) unanswered.front().wait();
  }

  void add(RemoteHeap& heap, Oid stub, TupleTableSlot* row) {
    auto batch = batches.find(stub);
    if (batch == batches.end()) {
      batch =
          batches.emplace(stub, Batch{heap.node(), heap.begin(remote::Operation::insert)}).first;
      batch->second.request.header.writes_as = command;
    }
    std::string& body = batch->second.request.body;
    const std::size_t before = body.size();
    heap.write_row(row, body);
    bytes += body.size() - before;
    mark_as_written(row, stub, kNowhere, InvalidTransactionId);

    if (body.size() >= kBatchBytes) send(stub);
    const bool over = bytes >= kMostBytes;
    if (over) send_all();
    await(over ? 0 : kMostUnanswered);
  }
};

// The innermost is last.
std::deque<RowBuffer> row_buffers;

void send_buffered_rows() {
  for (RowBuffer& row_buffer : row_buffers) row_buffer.send_all();
}

bool may_reach_stubs(const PlanState* top) {
  if (!IsA(top, ModifyTableState)) return false;
  // The only rows that ON CONFLICT inserts plainly are those that its update takes to another
  // shard.
  if (castNode(ModifyTable, top->plan)->onConflictAction == ONCONFLICT_UPDATE) return false;
  const auto* insert = reinterpret_cast<const ModifyTableState*>(top);
  return insert->rootResultRelInfo->ri_RelationDesc->rd_tableam != GetHeapamTableAmRoutine();
}

}  // namespace

void with_buffered_rows(const QueryDesc* query, Proceed proceed) {
  const PlannedStmt* plan = query->plannedstmt;
  if (plan->commandType != CMD_INSERT || plan->hasReturning || plan->hasModifyingCTE ||
      !may_reach_stubs(query->planstate)) {
    return proceed();
  }
  pg_entry([&] {
    const auto* insert = reinterpret_cast<const ModifyTableState*>(query->planstate);
    buffering_rows(insert->rootResultRelInfo->ri_RelationDesc->rd_id, query->estate->es_output_cid,
                   [&] { pg_call(proceed); });
  });
}

void buffering_rows(Oid table, CommandId command, const std::function<void()>& insert) {
  send_buffered_rows();
  const BeforeEachRequest first(send_buffered_rows);
  row_buffers.push_back({command});
  const std::unique_ptr<RowBuffer, void (*)(RowBuffer*)> own(
      &row_buffers.back(), [](RowBuffer*) { row_buffers.pop_back(); });
  if (may_queue_for(table)) own->queue = std::make_unique<Enqueuer>(table);
  insert();
  if (own->queue) own->queue->store();
  own->send_all();
  own->await(0);
}

bool buffer_rows(Relation stub, std::span<TupleTableSlot*> rows, CommandId command) {
  if (row_buffers.empty() || row_buffers.back().command != command ||
      row_buffers.back().level != GetCurrentTransactionNestLevel())
    return false;
  RowBuffer& row_buffer = row_buffers.back();
  if (row_buffer.queue && may_queue_for_shard(stub)) {
    redirect_indexes(stub);
    row_buffer.queue->add(stub, rows);
    for (TupleTableSlot* row : rows)
      mark_as_written(row, stub->rd_id, kNowhere, InvalidTransactionId);
    return true;
  }
  // Triggers, those of deferrable keys among them, need the row's place.
  if (stub->trigdesc != nullptr) return false;
  RemoteHeap heap(stub);
  for (TupleTableSlot* row : rows) row_buffer.add(heap, stub->rd_id, row);
  return true;
}

}  // namespace cleave::extension
