#include "archive/batch.h"

#include <fcntl.h>

#include <utility>

namespace cleave::archive {
namespace {

constexpr std::size_t kFileBuffer = 1000 << 10;
constexpr std::size_t kAllBuffers = 32 << 20;
constexpr std::size_t kBatchBytes = 256 << 20;
constexpr std::size_t kBatchFiles = 4096;

}  // namespace

Batch::Batch(Ledger& ledger, Compression compression) : ledger_(ledger), compression_(compression) {
  move_into_place();
  for (const auto& entry : std::filesystem::directory_iterator(ledger_.staging())) {
    std::filesystem::remove(entry);
  }
}

Batch::Draft& Batch::add_file(std::string folder, PartitionId partition, Offset first) {
  // No name is used twice, so a move that an old state lists cannot take a newer file.
  drafts_.push_back(
      {fmt::format("_{}", ++ledger_.state().counts["files"]), std::move(folder), partition, first});
  return drafts_.back();
}

void Batch::add_line(Draft& draft, std::string_view line) {
  draft.buffer.append(line).push_back('\n');
  buffered_ += line.size() + 1;
  bytes_ += line.size() + 1;
  if (draft.buffer.size() >= kFileBuffer) spill(draft, false);
  if (buffered_ < kAllBuffers) return;
  for (Draft& other : drafts_) {
    if (!other.buffer.empty()) spill(other, false);
  }
}

bool Batch::full() const { return bytes_ >= kBatchBytes || drafts_.size() >= kBatchFiles; }

void Batch::spill(Draft& draft, bool last) {
  File file(ledger_.staging() / draft.staged_name, O_WRONLY | O_CREAT | O_APPEND);
  if (!draft.buffer.empty()) file.write(compress(compression_, draft.buffer, compressed_));
  buffered_ -= draft.buffer.size();
  std::string().swap(draft.buffer);
  last ? file.sync() : file.start_sync();
}

// Secor's names. The generation steps past a file that Secor, or an earlier topic, has left.
std::string Batch::place_of(const Draft& draft) const {
  for (int generation = 1;; ++generation) {
    std::string place =
        fmt::format("{}/{}_{}_{:020}{}", draft.folder, generation, draft.partition.value(),
                    draft.first, extension_of(compression_));
    if (!is_there(ledger_.out() / place)) return place;
  }
}

void Batch::commit() {
  // The disk takes them all at once, and only then is each waited for.
  for (Draft& draft : drafts_) spill(draft, false);
  for (Draft& draft : drafts_) {
    spill(draft, true);
    ledger_.state().moves[draft.staged_name] = place_of(draft);
  }
  sync_folder(ledger_.staging());
  ledger_.save();
  move_into_place();
  drafts_.clear();
  bytes_ = 0;
}

void Batch::move_into_place() {
  std::set<Path> folders;
  for (const auto& [name, place] : std::exchange(ledger_.state().moves, {})) {
    const Path staged = ledger_.staging() / name;
    const Path target = ledger_.out() / place;
    if (is_there(staged)) {
      make_folder(target.parent_path());
      move_file(staged, target);
    }
    // A killed run may have moved it and not synced.
    if (is_there(target)) folders.insert(target.parent_path());
  }
  for (const Path& folder : folders) sync_folder(folder);
}

}  // namespace cleave::archive
