#pragma once

// Sources and targets share no block numbers, so they are compared in chunks of their keys' hashes.
// Each pass looks closer at the chunks that differ, and the last has a chunk for each key.

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "core/base/ids.h"

namespace cleave::job {

// The leading bits of a key's hash, with the others zero.
using HashPrefix = Id<struct HashPrefixTag, std::uint64_t>;

// Which rows a pass looks at, and how finely it tells them apart.
struct Focus {
  static constexpr int kWholeHash = 64;

  // Rows count if this many bits of their key's hash are among the prefixes, which are in order.
  int known_bits = 0;
  std::vector<HashPrefix> prefixes{HashPrefix{}};
  int bits = 0;

  bool names_keys() const { return bits == kWholeHash; }
  bool covers(std::uint64_t key_hash) const;
  HashPrefix chunk_of(std::uint64_t key_hash) const;
};

struct Tally {
  std::int64_t rows = 0;
  // The sum of a hash of each row and its shard.
  std::uint64_t checksum = 0;
  // Of one of the rows, in the last pass.
  ShardId shard;
  std::string key;

  void add(const Tally& more);
};

using Digest = std::map<HashPrefix, Tally>;

struct Digests {
  Digest sources;
  Digest targets;
};

struct Difference {
  enum class Problem : std::uint8_t { missing, extra, different, misplaced };

  Problem problem;
  ShardId shard;
  std::string key;
};

std::string_view name_of(Difference::Problem problem);

struct Comparison {
  std::int64_t source_rows = 0;
  std::vector<Difference> differences;
  // Whether more keys differ than are named.
  bool cut_short = false;
};

struct ComparisonLimits {
  // How many rows the last pass may hold in memory.
  std::int64_t rows = 200'000;
  std::size_t differences = 10'000;
};

Comparison compare(const std::function<Digests(const Focus&)>& read, ComparisonLimits limits = {});

}  // namespace cleave::job
