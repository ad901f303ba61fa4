#include "extension/cluster/transaction/sequences.h"

#include <array>
#include <thread>

#include "extension/cluster/transaction/standbys.h"
#include "extension/pg/process/background.h"
#include "extension/pg/shared.h"

extern "C" {
#include "access/xact.h"
#include "access/xlog.h"
#include "access/xlog_internal.h"
}

namespace cleave::extension {
namespace {

// Between writing its commit record and noting it, a backend needs less than this.
constexpr std::chrono::microseconds kTimeToNote{50};
constexpr Milliseconds kStandbyPoll{1};

// The latest stretches of WAL that hold only commit records, found by their ends.
class CommitRuns {
 public:
  void add(XLogRecPtr start, XLogRecPtr end) { runs_.at(place_of(end)) = {skip_back(start), end}; }

  // The end of the last record up to there that is not known as a commit.
  XLogRecPtr skip_back(XLogRecPtr end) const {
    while (runs_.at(place_of(end)).end == end) end = runs_.at(place_of(end)).start;
    return end;
  }

 private:
  struct Run {
    XLogRecPtr start;
    XLogRecPtr end;
  };
  static constexpr std::size_t kKept = 1024;

  static std::size_t place_of(XLogRecPtr end) { return end / MAXIMUM_ALIGNOF % kKept; }

  std::array<Run, kKept> runs_;
};

const Shared<CommitRuns> commit_runs{"cleave commit records"};

// They differ by a page's header, where a record is the first on its page.
XLogRecPtr end_before(XLogRecPtr start) {
  const bool in_first_page = XLogSegmentOffset(start, wal_segment_size) < XLOG_BLCKSZ;
  const std::size_t header = in_first_page ? SizeOfXLogLongPHD : SizeOfXLogShortPHD;
  return start % XLOG_BLCKSZ == header ? start - header : start;
}

XLogRecPtr needed_of(XLogRecPtr end) {
  const Locked locked(commit_runs, LW_SHARED);
  return commit_runs->skip_back(end);
}

bool is_secure(XLogRecPtr end) {
  return !XLogNeedsFlush(end) && (!commit_awaits_standbys() || standbys_have(Lsn{end}));
}

}  // namespace

void secure_sequences() {
  const XLogRecPtr written = end_before(GetXLogInsertRecPtr());
  if (is_secure(needed_of(written))) return;
  for (const Deadline noted = after(kTimeToNote); Clock::now() < noted;) {
    std::this_thread::yield();
    if (is_secure(needed_of(written))) return;
  }
  const XLogRecPtr needed = needed_of(written);
  pg_call(XLogFlush, needed);
  // The server's own wait would answer a cancel by saying that the transaction has committed.
  while (!is_secure(needed)) latch_waiter().wait({}, after(kStandbyPoll));
}

void note_commit_record() {
  // The last record is another if a callback before this one has written any.
  if (GetTopTransactionIdIfAny() == InvalidTransactionId || ProcLastRecPtr >= XactLastCommitEnd) {
    return;
  }
  const Locked locked(commit_runs);
  commit_runs->add(end_before(ProcLastRecPtr), XactLastCommitEnd);
}

void flush_filled_page() {
  const XLogRecPtr page = XactLastCommitEnd - XactLastCommitEnd % XLOG_BLCKSZ;
  if (ProcLastRecPtr < XactLastCommitEnd && end_before(ProcLastRecPtr) <= page) {
    pg_call(XLogFlush, XactLastCommitEnd);
  }
}

}  // namespace cleave::extension
