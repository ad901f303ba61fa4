#include <filesystem>
#include <fstream>
// The server's headers redefine names that these use.
#include <array>

#include "extension/cluster/snapshot/journal.h"
#include "extension/pg/shared.h"

extern "C" {
#include "common/file_perm.h"
#include "storage/fd.h"
}

namespace cleave::extension {
namespace {

constexpr std::uint64_t kPerFile = 4096;
constexpr std::uint64_t kInMemory = 2 * kPerFile;
constexpr std::streamsize kFileBytes = kPerFile * sizeof(LedgerEntry);
// The server empties it when it starts, and leaves it out of backups.
constexpr const char* kFolder = "base/pgsql_tmp";

struct Journal {
  JournalPosition start = 1;
  JournalPosition end = 1;
  // The files below this number have left the memory.
  std::uint64_t files_end = 0;
  std::array<LedgerEntry, kInMemory> entries;
};

const Shared<Journal> journal{"cleave journal"};

std::string path_of(std::uint64_t file) {
  return fmt::format("{}/pgsql_tmp_cleave.{}", kFolder, file);
}

bool write_out(std::uint64_t file) {
  MakePGDirectory(kFolder);
  std::ofstream out(path_of(file), std::ios::binary);
  out.write(reinterpret_cast<const char*>(&journal->entries.at(file * kPerFile % kInMemory)),
            kFileBytes);
  out.close();
  return !out.fail();
}

}  // namespace

JournalPosition journal_start() { return journal->start; }
JournalPosition journal_end() { return journal->end; }

std::optional<JournalPosition> append_to_journal(const LedgerEntry& entry) {
  if (journal->end == journal->files_end * kPerFile + kInMemory) {
    const bool is_needed = journal->start / kPerFile <= journal->files_end;
    if (is_needed && !write_out(journal->files_end)) {
      unlink(path_of(journal->files_end).c_str());
      return std::nullopt;
    }
    ++journal->files_end;
  }
  journal->entries.at(journal->end % kInMemory) = entry;
  return journal->end++;
}

void drop_journal_before(JournalPosition position) {
  const std::uint64_t end = std::min(position / kPerFile, journal->files_end);
  for (std::uint64_t file = journal->start / kPerFile; file < end; ++file) {
    unlink(path_of(file).c_str());
  }
  journal->start = position;
}

const LedgerEntry* entry_in_memory(JournalPosition position) {
  if (position / kPerFile < journal->files_end) return nullptr;
  return &journal->entries.at(position % kInMemory);
}

const LedgerEntry* JournalFile::find(JournalPosition position) {
  if (const std::uint64_t file = position / kPerFile; number_ != file) {
    number_.reset();
    entries_.resize(kPerFile);
    std::ifstream in(path_of(file), std::ios::binary);
    if (!in.read(reinterpret_cast<char*>(entries_.data()), kFileBytes)) return nullptr;
    number_ = file;
  }
  return &entries_[position % kPerFile];
}

}  // namespace cleave::extension
