#pragma once

#include <map>

#include "tools/archive/bucket.h"
#include "tools/archive/disk.h"

namespace cleave::archive {

// Keeps the files of a batch until they are uploaded, all in one temporary file without a name.
class Spool {
 public:
  void append(const std::string& name, std::string_view bytes);
  // Valid until the next change.
  Bucket::Body body(const std::string& name) const;
  void clear();

 private:
  // From where each piece ends in its file, to where it ends in the spool.
  using Pieces = std::map<std::uint64_t, std::uint64_t>;

  std::optional<File> file_;
  std::uint64_t size_ = 0;
  std::map<std::string, Pieces> pieces_;
};

}  // namespace cleave::archive
