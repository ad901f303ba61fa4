#include "core/job/chunks.h"

#include <algorithm>

namespace cleave::job {

ChunkQueue::ChunkQueue(const std::vector<SourceExtent>& sources, std::vector<Chunk> finished) {
  std::ranges::sort(finished, {}, [](const Chunk& chunk) {
    return std::pair{chunk.relation, chunk.first_block};
  });
  for (const SourceExtent& source : sources) {
    std::uint32_t first = 0;
    const auto add_up_to = [&](std::uint32_t limit) {
      const std::uint32_t end = std::min(limit, source.blocks);
      if (first >= end) return;
      const std::uint64_t bytes_per_block =
          std::max<std::uint64_t>(source.bytes / source.blocks, 1);
      left_.push_back(
          {source.relation, source.file, first, end - first, (end - first) * bytes_per_block});
    };
    for (auto done = std::ranges::lower_bound(finished, source.relation, {}, &Chunk::relation);
         done != finished.end() && done->relation == source.relation; ++done) {
      add_up_to(done->first_block);
      first = done->first_block + done->blocks;
    }
    add_up_to(source.blocks);
  }
}

Chunk ChunkQueue::next(std::uint64_t wanted_bytes) {
  Chunk& rest = left_.front();
  const std::uint64_t bytes_per_block = rest.estimated_bytes / rest.blocks;
  const auto blocks = static_cast<std::uint32_t>(
      std::clamp<std::uint64_t>(wanted_bytes / bytes_per_block, 1, rest.blocks));
  const Chunk chunk{rest.relation, rest.file, rest.first_block, blocks, blocks * bytes_per_block};
  rest.first_block += blocks;
  rest.blocks -= blocks;
  rest.estimated_bytes -= chunk.estimated_bytes;
  if (rest.blocks == 0) left_.pop_front();
  return chunk;
}

}  // namespace cleave::job
