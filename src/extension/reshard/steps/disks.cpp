// A server that cannot write WAL stops, and cannot start again without room for more. A job also
// needs a little room to record its failure and to clean up. So while it runs, one of its processes
// on each node holds some space in files that have no name, and that a crash therefore frees.

#include "extension/reshard/steps/disks.h"

#include <fcntl.h>
#include <unistd.h>

#include <filesystem>

#include "core/job/errors.h"
#include "extension/catalog/lookup.h"
#include "extension/pg/function.h"
#include "extension/pg/names.h"

extern "C" {
#include "access/xlog.h"
#include "common/relpath.h"
}

namespace cleave::extension {
namespace {

constexpr off_t kRoomForCatalog = off_t{4} << 20U;
// For the checkpoint that ends a recovery, and for what is written until the job has failed.
constexpr off_t kSegmentsOfWal = 2;

std::vector<int> reserve_files;

void release_reserve() { std::ranges::for_each(std::exchange(reserve_files, {}), close); }

void reserve_in(const std::string& folder, off_t bytes) {
  // Backups pass over such a name, in the moment for which it exists.
  const std::string name = fmt::format("{}/pgsql_tmp_cleave_{}", folder, MyProcPid);
  const int file = open(name.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR);
  int failure = errno;
  if (file >= 0) {
    unlink(name.c_str());
    reserve_files.push_back(file);
    while ((failure = posix_fallocate(file, 0, bytes)) == EINTR) check_for_interrupts();
  }
  // Not every file system can set space aside.
  if (failure != ENOSPC && failure != EDQUOT) return;
  release_reserve();
  throw Error(sqlstate::kDiskFull, "node {} is running out of disk space", this_node().value())
      .with_detail(
          "There is no room for the {} MB that a job sets aside in \"{}\". The table is "
          "unharmed.",
          bytes >> 20U, folder)
      .with_hint(
          "Make room for a second copy of the rows that move, and for the WAL written meanwhile.");
}

}  // namespace

// A backend runs in the data directory.
CLEAVE_FUNCTION(cleave_set_space_aside) {
  release_reserve();
  if (!call.boolean(0)) return kVoid;
  reserve_in(pg_call(GetDatabasePath, MyDatabaseId, MyDatabaseTableSpace), kRoomForCatalog);
  reserve_in("pg_wal", kSegmentsOfWal * wal_segment_size);
  return kVoid;
}

std::uint64_t free_space_for(const Plan& plan) {
  std::set<Oid> tablespaces{MyDatabaseTableSpace};
  for (const PlannedTable& table : plan) {
    if (!table.moves_rows() || !relation_exists(table.model())) continue;
    if (const Oid own = describe(table.model()).reltablespace) tablespaces.insert(own);
  }
  std::vector<std::string> folders{"pg_wal"};
  for (const Oid tablespace : tablespaces)
    folders.emplace_back(pg_call(GetDatabasePath, MyDatabaseId, tablespace));
  std::uintmax_t least = INT64_MAX;
  for (const std::string& folder : folders) {
    // What cannot be measured counts as the largest number.
    std::error_code ignored;
    least = std::min(least, std::filesystem::space(folder, ignored).available);
  }
  return least;
}

}  // namespace cleave::extension
