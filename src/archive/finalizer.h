#pragma once

#include <set>
#include <string>
#include <vector>

#include "archive/disk.h"
#include "archive/partitioner.h"

namespace cleave::archive {

// Knows which of one topic's folders are not finished yet.
class Finalizer {
 public:
  // Finds those that are on disk, whoever wrote them.
  Finalizer(Path topic, const Partitioner& partitioner);

  // Whether the folder may take a file. If so, it counts as open from now on.
  bool open(Folder folder);
  // The open folders before the limit, which no longer count as open: oldest first, and a day
  // after its hours. The paths are below the topic's folder.
  std::vector<std::string> close_before(Folder limit);

 private:
  Path topic_;
  const Partitioner& partitioner_;
  // An open day is here as its last hour.
  std::set<Folder> open_;
};

// Writes _SUCCESS, durably, unless it is there or the folder is gone.
void mark_finished(const Path& folder);

}  // namespace cleave::archive
