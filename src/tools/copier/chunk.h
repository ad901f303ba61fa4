#pragma once

#include "tools/copier/source_view.h"

namespace cleave::copier {

// A range of a heap's blocks.
struct Chunk {
  // What a query of cleave_copy.chunk must select first.
  static Sql columns() { return sql("chunk_id, node_id, file, first_block, end_block"); }
  explicit Chunk(const Row& row);

  ChunkId id;
  NodeId node;
  job::FileId file;
  std::int64_t first_block;
  std::int64_t end_block;
};

// What lets a later snapshot prove that it sees the very rows that were copied. A row that it sees
// and that is older than the horizon was seen then too; the digest covers the others.
struct Receipt {
  std::int64_t rows;
  // The oldest transaction that was running.
  std::int64_t horizon;
  std::string digest;
};

// Passes the rows to the target's open transaction. When the target fails, the view stays intact.
Receipt transfer(const Task& task, SourceView& view, const Chunk& chunk, pq::Connection& target,
                 pq::Waiter& waiter);

bool is_unchanged(SourceView& view, const Chunk& chunk, const Receipt& receipt);

}  // namespace cleave::copier
