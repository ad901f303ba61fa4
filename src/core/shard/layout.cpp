#include "core/shard/layout.h"

#include <algorithm>
#include <numeric>
#include <set>

#include "core/base/error.h"

namespace cleave {
namespace {

// A modulus among the slices that stay which neither divides `modulus` nor is a multiple of it.
std::optional<std::uint32_t> clashing_modulus(std::span<const Slice> layout,
                                              std::span<const Slice> replaced,
                                              std::uint64_t modulus) {
  const std::set<Slice> going(replaced.begin(), replaced.end());
  for (const Slice slice : layout) {
    const bool divisible = slice.modulus % modulus == 0 || modulus % slice.modulus == 0;
    if (!divisible && !going.contains(slice)) return slice.modulus;
  }
  return std::nullopt;
}

std::string clash_detail(std::uint64_t wanted, std::uint32_t existing) {
  return fmt::format(
      "The result would have modulus {} beside a shard with modulus {}, and PostgreSQL requires "
      "one to divide the other.",
      wanted, existing);
}

}  // namespace

std::vector<Slice> even_layout(int shard_count) {
  if (shard_count < 1 || shard_count > kMaxShards) {
    throw Error(sqlstate::kInvalidParameter, "shard_count {} is out of range", shard_count)
        .with_hint("Give a number from 1 to {}.", kMaxShards);
  }
  std::vector<Slice> layout(shard_count);
  for (std::uint32_t at = 0; at < layout.size(); ++at) {
    layout[at] = {static_cast<std::uint32_t>(shard_count), at};
  }
  return layout;
}

std::vector<Slice> split_slice(std::span<const Slice> layout, Slice slice, int parts) {
  const auto refusal = [&] {
    return Error(sqlstate::kInvalidParameter, "cannot split the shard into {} parts", parts);
  };
  if (parts < 2) throw refusal().with_hint("Give 2 or more parts.");
  if (layout.size() - 1 + parts > kMaxShards) {
    throw refusal()
        .with_detail("A table has at most {} shards, and this one has {}.", kMaxShards,
                     layout.size())
        .with_hint("Give fewer parts, or merge other shards first.");
  }
  const std::uint64_t modulus = std::uint64_t{slice.modulus} * parts;
  if (modulus > kMaxModulus) {
    throw refusal()
        .with_detail("The parts would have modulus {}, and the limit is {}.", modulus, kMaxModulus)
        .with_hint(
            "A shard this narrow is large because of a few values of the distribution "
            "column. Choose another column with alter_distributed_table().");
  }
  if (const auto clash = clashing_modulus(layout, {&slice, 1}, modulus)) {
    const std::uint32_t largest = std::ranges::max(layout).modulus;
    throw refusal()
        .with_detail("{}", clash_detail(modulus, *clash))
        .with_hint("Split it into {} parts, or a multiple of that.", largest / slice.modulus);
  }
  std::vector<Slice> pieces(parts);
  for (std::uint32_t part = 0; part < pieces.size(); ++part) {
    pieces[part] = {static_cast<std::uint32_t>(modulus), slice.remainder + part * slice.modulus};
  }
  return pieces;
}

Slice merge_slices(std::span<const Slice> layout, std::span<const Slice> slices) {
  const auto refusal = [] {
    return Error(sqlstate::kInvalidParameter, "cannot merge these shards");
  };
  if (slices.size() < 2) throw refusal().with_hint("Give two or more different shards.");

  // The narrowest slice that contains them all.
  const std::int64_t first = slices.front().remainder;
  std::int64_t modulus = 0;
  for (const Slice slice : slices) {
    modulus = std::gcd(std::gcd(modulus, slice.modulus), slice.remainder - first);
  }
  const Slice merged{static_cast<std::uint32_t>(modulus),
                     static_cast<std::uint32_t>(first % modulus)};

  const std::uint32_t finest = std::ranges::max(slices).modulus;
  std::uint32_t covered = 0;
  for (const Slice slice : slices) covered += finest / slice.modulus;
  if (covered != finest / merged.modulus) {
    throw refusal()
        .with_detail(
            "Together they are only a part of the hash values that leave remainder {} "
            "modulo {}, and a shard owns all the values of one remainder.",
            merged.remainder, merged.modulus)
        .with_hint(
            "Merge all the shards whose remainder % {} = {} in cleave.shards, or change the "
            "shard count with alter_distributed_table().",
            merged.modulus, merged.remainder);
  }
  if (const auto clash = clashing_modulus(layout, slices, merged.modulus)) {
    throw refusal()
        .with_detail("{}", clash_detail(merged.modulus, *clash))
        .with_hint(
            "Split each shard with modulus {} into {} parts first, or change the shard count "
            "with alter_distributed_table().",
            *clash, std::ranges::min(slices).modulus / *clash);
  }
  return merged;
}

SliceIndex::SliceIndex(std::span<const Slice> slices)
    : positions_(slices.empty() ? 1 : std::ranges::max(slices).modulus, -1) {
  for (std::size_t position = 0; position < slices.size(); ++position) {
    const Slice slice = slices[position];
    for (std::size_t at = slice.remainder; at < positions_.size(); at += slice.modulus) {
      positions_[at] = static_cast<std::int32_t>(position);
    }
  }
}

}  // namespace cleave
