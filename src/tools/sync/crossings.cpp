#include "tools/sync/crossings.h"

namespace cleave::sync {
namespace {

constexpr std::size_t kSlots = std::size_t{1} << 19U;
constexpr unsigned kPartitionBits = 20;
constexpr std::uint64_t kMixer = 0x9E3779B97F4A7C15;

}  // namespace

bool Crossings::needs_barrier(const Entry& entry) {
  const Change& decoded = entry.decoded;
  if (decoded.table == nullptr) return false;
  slots_.resize(kSlots);
  const auto note_keys = [&] {
    bool crossed = false;
    for (const auto& tuple : {decoded.event.old_key, decoded.event.row}) {
      if (tuple) crossed |= note(hash_of(*decoded.table, *tuple), entry.record.partition);
    }
    return crossed;
  };
  if (!note_keys() && used_ < kSlots * 3 / 4) return false;
  slots_.assign(kSlots, 0);
  used_ = 0;
  note_keys();
  return true;
}

// Whether another partition had it.
bool Crossings::note(std::uint64_t hash, Partition partition) {
  const std::uint64_t own = (hash << kPartitionBits) | static_cast<unsigned>(partition.value() + 1);
  for (std::size_t at = hash >> (64 - kPartitionBits);; ++at) {
    std::uint64_t& slot = slots_[at % kSlots];
    if (slot == 0) {
      slot = own;
      ++used_;
    }
    if (slot >> kPartitionBits == own >> kPartitionBits) return slot != own;
  }
}

std::uint64_t Crossings::hash_of(const Shape& shape, change::Tuple tuple) {
  std::uint64_t hash = shape.id.value();
  for (std::size_t column = 0; column < shape.columns.size(); ++column) {
    if (!shape.columns[column].in_key) continue;
    hash = hash * kMixer + std::hash<std::string_view>{}(tuple.at(column).bytes);
  }
  return hash;
}

}  // namespace cleave::sync
