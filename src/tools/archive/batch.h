#pragma once

#include <deque>
#include <string>

#include "tools/archive/compression.h"
#include "tools/archive/ledger.h"
#include "tools/archive/scribe.h"

namespace cleave::archive {

std::string file_name(int generation, PartitionId partition, Offset first, Compression compression);

// The files that the next commit adds. However many there are, one is open at a time, and their
// buffers have a bound in common.
class Batch {
 public:
  struct Draft {
    std::string staged_name;
    // Below the output folder.
    std::string folder;
    PartitionId partition;
    Offset first;
    std::string buffer{};
  };

  // Completes the last commit, and discards what a killed run staged after it.
  Batch(Ledger& ledger, Compression compression);

  // The result lives until the commit.
  Draft& add_file(std::string folder, PartitionId partition, Offset first);
  void add_line(Draft& draft, std::string_view line);

  bool empty() const { return drafts_.empty(); }
  bool full() const;
  // Saves the ledger's state together with the files, then puts them in place.
  void commit();

 private:
  void spill(Draft& draft);
  std::string place_of(const Draft& draft) const;

  Ledger& ledger_;
  Store& store_;
  Compression compression_;
  std::size_t file_buffer_;
  std::deque<Draft> drafts_;
  // The one that got the last line.
  Draft* last_ = nullptr;
  // The capacity of all buffers that hold something.
  std::size_t held_ = 0;
  std::size_t bytes_ = 0;
  Scribe scribe_;
};

}  // namespace cleave::archive
