#pragma once

#include <set>
#include <string>
#include <vector>

#include "tools/archive/partitioner.h"
#include "tools/archive/store.h"

namespace cleave::archive {

// Knows which of one topic's folders are not finished yet.
class Finalizer {
 public:
  // Finds those that are in the store, whoever wrote them.
  Finalizer(const Store& store, std::string topic, const Partitioner& partitioner);

  // Whether the folder may take a file. If so, it counts as open from now on.
  bool open(Folder folder);
  // The open folders before the limit, which no longer count as open: oldest first, and a day
  // after its hours. The paths are below the topic's folder.
  std::vector<std::string> close_before(Folder limit);

 private:
  bool is_marked(const std::string& path) const;

  const Store& store_;
  std::string topic_;
  const Partitioner& partitioner_;
  // An open day is here as its last hour.
  std::set<Folder> open_;
  // Those of them that this run has given a file, which spares asking the store.
  std::set<Folder> filling_;
};

// Writes _SUCCESS in each, unless it is there or the folder is gone.
void mark_finished(const Store& store, const std::vector<std::string>& folders);

}  // namespace cleave::archive
