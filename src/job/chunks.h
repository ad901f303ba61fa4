#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <vector>

#include "base/ids.h"

namespace cleave::job {

using FileId = Id<struct FileTag, std::uint32_t>;

// A relation to copy, as it was measured after the job's snapshot was taken.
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
  explicit ChunkQueue(const std::vector<SourceExtent>& sources);

  bool empty() const { return sources_.empty(); }
  // At least one block. The queue must not be empty.
  Chunk next(std::uint64_t wanted_bytes);

 private:
  std::deque<SourceExtent> sources_;
  std::uint32_t next_block_ = 0;
};

}  // namespace cleave::job
