#pragma once

// A layout is a set of slices that holds every row exactly once. PostgreSQL adds one rule: each
// modulus must divide the next larger one. The functions here throw rather than break it.

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "core/shard/slice.h"

namespace cleave {

inline constexpr int kMaxShards = 8192;
// Every backend keeps an array with one element per remainder of the largest modulus.
inline constexpr std::uint32_t kMaxModulus = 1U << 20U;

std::vector<Slice> even_layout(int shard_count);

// The slices that replace `slice`, a member of the layout.
std::vector<Slice> split_slice(std::span<const Slice> layout, Slice slice, int parts);

// The slice that replaces `slices`, distinct members of the layout.
Slice merge_slices(std::span<const Slice> layout, std::span<const Slice> slices);

// Finds the slice that holds a row, in constant time.
class SliceIndex {
 public:
  // The slices are a layout or a part of one.
  explicit SliceIndex(std::span<const Slice> slices);

  // The slice's position among those given.
  std::optional<std::size_t> find(RowHash hash) const {
    const std::int32_t position = positions_[static_cast<std::uint64_t>(hash) % positions_.size()];
    if (position < 0) return std::nullopt;
    return position;
  }

 private:
  std::vector<std::int32_t> positions_;
};

}  // namespace cleave
