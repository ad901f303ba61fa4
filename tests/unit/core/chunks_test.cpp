#include "core/job/chunks.h"

#include <fmt/core.h>
#include <gmock/gmock.h>

namespace cleave::test {
namespace {

using job::ChunkQueue;
using testing::ElementsAre;

constexpr std::uint64_t kBlock = 8192;

job::SourceExtent source(std::uint32_t id, std::uint32_t blocks, std::uint64_t toast_bytes = 0) {
  return {RelationId{id}, job::FileId{id + 100}, blocks, blocks * kBlock + toast_bytes};
}

// "relation: first block + blocks"
std::vector<std::string> chunks_of(ChunkQueue queue, std::uint64_t wanted_bytes) {
  std::vector<std::string> chunks;
  while (!queue.empty()) {
    const job::Chunk chunk = queue.next(wanted_bytes);
    EXPECT_EQ(chunk.file.value(), chunk.relation.value() + 100);
    chunks.push_back(
        fmt::format("{}: {}+{}", chunk.relation.value(), chunk.first_block, chunk.blocks));
  }
  return chunks;
}

TEST(ChunkQueue, CoversEveryBlockOnceAndSkipsEmptySources) {
  EXPECT_THAT(chunks_of(ChunkQueue({source(1, 10), source(2, 0), source(3, 4)}), 4 * kBlock),
              ElementsAre("1: 0+4", "1: 4+4", "1: 8+2", "3: 0+4"));
  EXPECT_TRUE(ChunkQueue({source(1, 0)}).empty());
}

TEST(ChunkQueue, GivesAtLeastOneBlock) {
  EXPECT_THAT(chunks_of(ChunkQueue({source(1, 2)}), 0), ElementsAre("1: 0+1", "1: 1+1"));
}

TEST(ChunkQueue, CountsToastedBytesWithTheirBlocks) {
  ChunkQueue queue({source(1, 10, 90 * kBlock)});
  const job::Chunk chunk = queue.next(25 * kBlock);
  EXPECT_EQ(chunk.blocks, 2U);
  EXPECT_EQ(chunk.estimated_bytes, 20 * kBlock);
  EXPECT_THAT(chunks_of(queue, 50 * kBlock), ElementsAre("1: 2+5", "1: 7+3"));
}

TEST(ChunkQueue, ReachesTheLastBlockOfTheLargestTable) {
  EXPECT_THAT(chunks_of(ChunkQueue({source(1, UINT32_MAX)}), 3'000'000'000 * kBlock),
              ElementsAre("1: 0+3000000000", "1: 3000000000+1294967295"));
}

}  // namespace
}  // namespace cleave::test
