#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <fstream>
// The server's headers redefine names that these use.
#include "extension/cluster/node/directory.h"
#include "extension/cluster/node/seat.h"
#include "extension/pg/shared.h"

extern "C" {
#include "access/xlog.h"
#include "access/xlog_internal.h"
#include "access/xlogrecovery.h"
#include "common/controldata_utils.h"
#include "common/hashfn.h"
#include "storage/fd.h"
}

namespace cleave::extension {
namespace {

// Names the last run that was found behind.
constexpr const char* kRestoredFile = "cleave_restored";

// Made before the server writes any WAL.
struct Run {
  Run() {
    bool is_sound = false;
    ControlFileData* control = get_controlfile(DataDir, &is_sound);
    last_checkpoint = control->checkPoint;
    pfree(control);
    if (!pg_strong_random(&id, sizeof id)) elog(FATAL, "no random numbers");
  }

  std::uint64_t id = 0;
  XLogRecPtr last_checkpoint = InvalidXLogRecPtr;
};

const Shared<Run> current_run{"cleave run"};

// Nothing is replayed after a clean stop. A mark is the start of a record, which may lie a page's
// header past the end of the one before.
Lsn start_of_run() {
  return Lsn{std::max(current_run->last_checkpoint, pg_call(GetXLogReplayRecPtr, nullptr)) +
             SizeOfXLogLongPHD};
}

std::string last_run_found_behind() {
  std::string name;
  std::ifstream(kRestoredFile) >> name;
  return name;
}

}  // namespace

// A copy has other files, a snapshot of the disk is mounted in another place or on another host,
// and a promotion or a recovery in place begins another timeline. Files that are put back in place
// show only by their WAL.
std::string own_seat() {
  std::array<char, 256> host{};
  struct statx control {};
  if (gethostname(host.data(), host.size() - 1) != 0 ||
      statx(AT_FDCWD, XLOG_CONTROL_FILE, 0, STATX_INO | STATX_BTIME, &control) != 0) {
    throw Error(sqlstate::kInternal, "cannot identify this server's files: {}", strerror(errno));
  }
  const statx_timestamp born =
      (control.stx_mask & STATX_BTIME) != 0 ? control.stx_btime : statx_timestamp{};
  const std::string marks =
      fmt::format("{} {} {} {}.{} {} {}", host.data(), DataDir, control.stx_ino, born.tv_sec,
                  born.tv_nsec, pg_call(GetWALInsertionTimeLine), last_run_found_behind());
  return fmt::format("{:016x}",
                     hash_bytes_extended(reinterpret_cast<const unsigned char*>(marks.data()),
                                         static_cast<int>(marks.size()), 0));
}

std::string own_run() { return fmt::format("{:016x}", current_run->id); }

// Not the flush position: that may lie within a record, which a crash would lose whole. And every
// run has a record at its start, so a copy from before this one is behind even if it writes
// nothing.
Lsn flushed_mark() {
  const XLogRecPtr last_record = pg_call(GetLastImportantRecPtr);
  pg_call(XLogFlush, last_record);
  return Lsn{std::max(last_record, start_of_run().value() + 1)};
}

std::string random_token() {
  std::uint64_t token = 0;
  if (!pg_strong_random(&token, sizeof token))
    throw Error(sqlstate::kInternal, "no random numbers");
  return fmt::format("{:016x}", token);
}

Claim claim_on(const std::string& cluster, NodeId worker) {
  const std::vector<ListedNode> all = listed_workers();
  const auto found = std::ranges::find_if(all, [&](const ListedNode& each) {
    return each.cluster == cluster && each.node.id == worker;
  });
  const ListedNode* listed = found != all.end() ? &*found : nullptr;
  if (pg_call(RecoveryInProgress)) {
    return {cluster, listed != nullptr ? listed->seat : "", "", {}, "", Claim::Standing::standby};
  }
  Claim claim{cluster, own_seat(), own_run(), start_of_run(), "", Claim::Standing::original};
  if (listed != nullptr && listed->is_inherited()) {
    claim.standing = Claim::Standing::copy;
    claim.pass = pass_of_restore_point();
  } else if (listed != nullptr) {
    claim.pass = run_before_upgrade(listed->database);
  }
  return claim;
}

void note_if_found_behind(const Error& failure) {
  if (failure.message().find(kWentBack) == std::string::npos ||
      last_run_found_behind() == own_run())
    return;
  const std::string draft = fmt::format("{}.{}", kRestoredFile, MyProcPid);
  if (std::ofstream(draft) << own_run() << std::flush) {
    pg_call(durable_rename, draft.c_str(), kRestoredFile, LOG);
  }
}

Error connection_failure(const ClusterNode& worker, const Error& cause) {
  const std::string_view text = cause.message();
  if (text.find(kRefusal) == std::string_view::npos) {
    return Error(cause.state(), "cannot connect to {}", worker.title()).with_detail("{}", text);
  }
  note_if_found_behind(cause);
  Error refusal(cause.state(), "{} does not accept this server as its coordinator", worker.title());
  if (pg_call(RecoveryInProgress)) {
    return std::move(refusal)
        .with_detail("This is a standby of another server than the one that the worker follows.")
        .with_hint(
            "Make it a standby of the coordinator that has taken over, and let it catch up.");
  }
  return std::move(refusal)
      .with_detail(
          "This server was restored, copied, moved or promoted, or another has taken over from it.")
      .with_hint("{}", kHowToTakeOver);
}

}  // namespace cleave::extension
