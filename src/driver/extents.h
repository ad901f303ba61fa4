#pragma once

// What there is to read of a job's sources and targets, which go by their OIDs on the coordinator.

#include <map>

#include "core/job/chunks.h"
#include "driver/run.h"

namespace cleave::driver {

struct Extents {
  struct Place {
    RelationId table;
    NodeId node;
  };

  std::vector<job::SourceExtent> sizes;
  std::map<RelationId, Place> places;
  std::int64_t estimated_rows = 0;
};

Extents measure_sources(Run& run);
Extents measure_targets(Run& run);

// A source gets a new file when it is truncated, and older snapshots then see none of its rows.
// A stub's file changes whenever its shard's does.
std::map<RelationId, job::FileId> files_of_sources(Run& run);

}  // namespace cleave::driver
