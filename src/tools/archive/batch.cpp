#include "tools/archive/batch.h"

#include <utility>

#include "tools/archive/parallel.h"

namespace cleave::archive {
namespace {

constexpr std::size_t kFileBuffer = 256 << 10;
constexpr std::size_t kCompressedFileBuffer = 1000 << 10;
constexpr std::size_t kAllBuffers = 32 << 20;
constexpr std::size_t kBatchBytes = 256 << 20;
constexpr std::size_t kBatchFiles = 4096;

}  // namespace

std::string file_name(int generation, PartitionId partition, Offset first,
                      Compression compression) {
  return fmt::format("{}_{}_{:020}{}", generation, partition.value(), first,
                     extension_of(compression));
}

Batch::Batch(Ledger& ledger, Compression compression)
    : ledger_(ledger),
      store_(ledger.store()),
      compression_(compression),
      file_buffer_(compression == Compression::none ? kFileBuffer : kCompressedFileBuffer),
      scribe_(store_, compression) {
  store_.move(std::exchange(ledger_.state().moves, {}));
  store_.discard_staged();
}

Batch::Draft& Batch::add_file(std::string folder, PartitionId partition, Offset first) {
  // The source has probably moved on, and its last file would keep a buffer until the commit.
  if (last_ != nullptr && last_->buffer.size() >= file_buffer_ / 8) spill(*last_);
  // No name is used twice, so a move that an old state lists cannot take a newer file.
  drafts_.push_back(
      {store_.staged_name(++ledger_.state().counts["files"]), std::move(folder), partition, first});
  return drafts_.back();
}

void Batch::add_line(Draft& draft, std::string_view line) {
  if (draft.buffer.size() + line.size() >= file_buffer_) spill(draft);
  if (draft.buffer.empty()) {
    draft.buffer = scribe_.spare_buffer();
    held_ += draft.buffer.capacity();
  }
  const std::size_t held = draft.buffer.capacity();
  draft.buffer.append(line).push_back('\n');
  held_ += draft.buffer.capacity() - held;
  bytes_ += line.size() + 1;
  last_ = &draft;
  if (held_ < kAllBuffers) return;
  for (Draft& other : drafts_) spill(other);
}

bool Batch::full() const { return bytes_ >= kBatchBytes || drafts_.size() >= kBatchFiles; }

void Batch::spill(Draft& draft) {
  if (draft.buffer.empty()) return;
  held_ -= draft.buffer.capacity();
  scribe_.append(draft.staged_name, std::exchange(draft.buffer, {}));
}

// Secor's names. The generation steps past a file that Secor, or an earlier topic, has left.
std::string Batch::place_of(const Draft& draft) const {
  for (int generation = 1;; ++generation) {
    std::string place =
        draft.folder + '/' + file_name(generation, draft.partition, draft.first, compression_);
    if (!store_.has_file(place)) return place;
  }
}

void Batch::commit() {
  std::vector<std::string> staged;
  for (Draft& draft : drafts_) {
    spill(draft);
    staged.push_back(draft.staged_name);
  }
  scribe_.finish();
  store_.seal(staged);
  Store::Moves& moves = ledger_.state().moves;
  for (const std::string& name : staged) moves[name];
  each_in_parallel(drafts_,
                   [&](const Draft& draft) { moves.at(draft.staged_name) = place_of(draft); });
  ledger_.save();
  store_.move(std::exchange(moves, {}));
  last_ = nullptr;
  drafts_.clear();
  bytes_ = 0;
}

}  // namespace cleave::archive
