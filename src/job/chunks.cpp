#include "job/chunks.h"

#include <algorithm>

namespace cleave::job {

ChunkQueue::ChunkQueue(const std::vector<SourceExtent>& sources) {
  for (const SourceExtent& source : sources) {
    if (source.blocks != 0) sources_.push_back(source);
  }
}

Chunk ChunkQueue::next(std::uint64_t wanted_bytes) {
  const SourceExtent source = sources_.front();
  const std::uint64_t bytes_per_block = std::max<std::uint64_t>(source.bytes / source.blocks, 1);
  const auto blocks = static_cast<std::uint32_t>(
      std::clamp<std::uint64_t>(wanted_bytes / bytes_per_block, 1, source.blocks - next_block_));
  const Chunk chunk{source.relation, source.file, next_block_, blocks, blocks * bytes_per_block};
  next_block_ += blocks;
  if (next_block_ == source.blocks) {
    sources_.pop_front();
    next_block_ = 0;
  }
  return chunk;
}

}  // namespace cleave::job
