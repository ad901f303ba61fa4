#include "core/job/comparison.h"

#include <algorithm>
#include <array>
#include <set>

namespace cleave::job {
namespace {

constexpr int kBitsPerPass = 10;
// Each of them becomes up to 1,024 in the next pass.
constexpr std::size_t kChunksToNarrow = 64;

HashPrefix prefix_of(std::uint64_t hash, int bits) {
  return HashPrefix{
      bits == 0 ? 0 : hash & ~std::uint64_t{0} << static_cast<unsigned>(Focus::kWholeHash - bits)};
}

struct Mismatch {
  HashPrefix chunk;
  Tally source;
  Tally target;

  std::int64_t rows() const { return std::max(source.rows, target.rows); }

  Difference describe() const {
    using Problem = Difference::Problem;
    if (source.rows > target.rows) return {Problem::missing, source.shard, source.key};
    if (source.rows < target.rows) return {Problem::extra, target.shard, target.key};
    return {source.shard == target.shard ? Problem::different : Problem::misplaced, target.shard,
            source.key};
  }
};

std::vector<Mismatch> mismatches_in(Digests digests) {
  for (const auto& [chunk, tally] : digests.targets) digests.sources.try_emplace(chunk);
  std::vector<Mismatch> found;
  for (const auto& [chunk, source] : digests.sources) {
    const Tally& target = digests.targets[chunk];
    if (source.rows != target.rows || source.checksum != target.checksum)
      found.push_back({chunk, source, target});
  }
  return found;
}

// The first chunks, as many as the last pass can hold; or a closer look if they are too large.
Focus narrow(const Focus& focus, const std::vector<Mismatch>& mismatches, std::int64_t most_rows) {
  Focus next{focus.bits, {}, Focus::kWholeHash};
  const bool can_split = focus.bits + kBitsPerPass < Focus::kWholeHash;
  std::int64_t rows = 0;
  for (const Mismatch& each : mismatches) rows += each.rows();
  // Twins share a chunk however close the look, and take no room.
  if (rows > most_rows && can_split &&
      (mismatches.size() <= kChunksToNarrow || mismatches.front().rows() > most_rows)) {
    next.bits = focus.bits + kBitsPerPass;
  }
  rows = 0;
  for (const Mismatch& each : mismatches) {
    rows += each.rows();
    const bool full =
        next.names_keys() ? can_split && rows > most_rows : next.prefixes.size() == kChunksToNarrow;
    if (full) break;
    next.prefixes.push_back(each.chunk);
  }
  return next;
}

}  // namespace

bool Focus::covers(std::uint64_t key_hash) const {
  return std::ranges::binary_search(prefixes, prefix_of(key_hash, known_bits));
}

HashPrefix Focus::chunk_of(std::uint64_t key_hash) const { return prefix_of(key_hash, bits); }

void Tally::add(const Tally& more) {
  if (rows == 0) {
    shard = more.shard;
    key = more.key;
  }
  rows += more.rows;
  checksum += more.checksum;
}

std::string_view name_of(Difference::Problem problem) {
  constexpr std::array<std::string_view, 4> kNames{"missing", "extra", "different", "misplaced"};
  return kNames.at(static_cast<std::size_t>(problem));
}

Comparison compare(const std::function<Digests(const Focus&)>& read, ComparisonLimits limits) {
  Comparison result;
  Focus focus{.bits = kBitsPerPass};
  Digests digests = read(focus);
  for (const auto& [chunk, tally] : digests.sources) result.source_rows += tally.rows;
  std::vector<Mismatch> mismatches = mismatches_in(std::move(digests));
  while (!mismatches.empty() && !focus.names_keys()) {
    focus = narrow(focus, mismatches, limits.rows);
    result.cut_short |= focus.prefixes.size() < mismatches.size();
    mismatches = mismatches_in(read(focus));
  }
  result.cut_short |= mismatches.size() > limits.differences;
  mismatches.resize(std::min(mismatches.size(), limits.differences));
  for (const Mismatch& each : mismatches) result.differences.push_back(each.describe());
  return result;
}

}  // namespace cleave::job
