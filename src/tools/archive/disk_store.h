#pragma once

#include "tools/archive/disk.h"
#include "tools/archive/store.h"

namespace cleave::archive {

// A folder on one file system with atomic rename, fsync and flock.
std::unique_ptr<Store> disk_store(const Path& folder);

}  // namespace cleave::archive
