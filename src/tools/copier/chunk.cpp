#include "tools/copier/chunk.h"

#include "core/pq/copy_in.h"
#include "core/pq/copy_out.h"

namespace cleave::copier {
namespace {

// Rows carry only 32 bits of a transaction's id.
constexpr std::int64_t kComparableTransactions = std::int64_t{1} << 30U;

struct Window {
  std::int64_t oldest_running;
  std::int64_t next;
};

Window window_of(Session& reader) {
  const Row row = reader.row(
      sql("SELECT pg_snapshot_xmin(s), pg_snapshot_xmax(s) FROM pg_current_snapshot() s"));
  return {row.get<std::int64_t>(0), row.get<std::int64_t>(1)};
}

Sql rows_of(const Heap& heap, const Chunk& chunk) {
  return sql("ONLY {} WHERE ctid >= '({},0)' AND ctid < '({},0)'", heap.name, chunk.first_block,
             chunk.end_block);
}

// Within one file, a place and a committed transaction name one version of a row for ever.
Sql digest_since(std::int64_t horizon) {
  return sql(
      "coalesce(sum(hash_record_extended(ROW(ctid, xmin), 0))"
      " FILTER (WHERE age(xmin) BETWEEN 0 AND (SELECT age('{}'::xid8::xid))), 0)",
      horizon);
}

}  // namespace

Chunk::Chunk(const Row& row)
    : id(row.get<ChunkId>(0)),
      node(row.get<NodeId>(1)),
      file(row.get<job::FileId>(2)),
      first_block(row.get<std::int64_t>(3)),
      end_block(row.get<std::int64_t>(4)) {}

Receipt transfer(const Task& task, SourceView& view, const Chunk& chunk, pq::Connection& target,
                 pq::Waiter& waiter) {
  const Heap* heap = view.find(chunk.node, chunk.file);
  if (heap == nullptr) throw Error(sqlstate::kInternal, "a chunk is not of the task's snapshot");
  const Table& table = task.tables.at(heap->table);
  pq::Connection& reader = view.reader(chunk.node);
  const Window window = window_of(reader);
  const Sql format = table.binary ? sql("(FORMAT binary)") : Sql{};
  pq::CopyIn copy(target, waiter,
                  sql("COPY {} ({}) FROM STDIN {}", table.target, table.column_names(), format));
  // The binary format ends with a message that is no row.
  Receipt receipt{table.binary ? -1 : 0, window.oldest_running, "0"};
  std::optional<Error> failure;
  pq::copy_out(reader, waiter,
               sql("COPY (SELECT {} FROM {}) TO STDOUT {}", table.column_names(),
                   rows_of(*heap, chunk), format),
               [&](std::string_view row) {
                 ++receipt.rows;
                 try {
                   if (!failure) copy.write(row);
                 } catch (const Error& error) {
                   failure = error;
                 }
               });
  if (failure) throw Error(*std::move(failure));
  if (window.oldest_running != window.next) {
    receipt.digest = reader.value<std::string>(
        sql("SELECT {} FROM {}", digest_since(receipt.horizon), rows_of(*heap, chunk)));
  }
  copy.finish();
  return receipt;
}

bool is_unchanged(SourceView& view, const Chunk& chunk, const Receipt& receipt) {
  const Heap* heap = view.find(chunk.node, chunk.file);
  if (heap == nullptr) return false;
  Session& reader = view.reader(chunk.node);
  const std::int64_t since = window_of(reader).next - receipt.horizon;
  if (since < 0 || since > kComparableTransactions) return false;
  const Row now = reader.row(
      sql("SELECT count(*), {} FROM {}", digest_since(receipt.horizon), rows_of(*heap, chunk)));
  return now.get<std::int64_t>(0) == receipt.rows && now.get<std::string>(1) == receipt.digest;
}

}  // namespace cleave::copier
