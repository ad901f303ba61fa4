#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <vector>

#include "core/base/ids.h"

namespace cleave::job {

using FileId = Id<struct FileTag, std::uint32_t>;

// A relation to read, as it was measured after the snapshot was taken.
struct SourceExtent {
  RelationId relation;
  // Block numbers mean something only within this file.
  FileId file;
  std::uint32_t blocks;
  // With its TOAST table, which can be far larger than the blocks.
  std::uint64_t bytes;
};

// A range of blocks: the unit of work of the copy.
struct Chunk {
  RelationId relation;
  FileId file;
  std::uint32_t first_block;
  std::uint32_t blocks;
  std::uint64_t estimated_bytes;
};

// Cuts the sources into chunks that cover every block once. The size may differ from call to call.
class ChunkQueue {
 public:
  // The blocks of the finished chunks, which must not overlap, are left out.
  explicit ChunkQueue(const std::vector<SourceExtent>& sources, std::vector<Chunk> finished = {});

  bool empty() const { return left_.empty(); }
  // At least one block. The queue must not be empty.
  Chunk next(std::uint64_t wanted_bytes);
  void put_back(const Chunk& chunk) { left_.push_front(chunk); }

 private:
  std::deque<Chunk> left_;
};

}  // namespace cleave::job
