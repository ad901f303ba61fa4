#include "extension/capture/hold/wal.h"

extern "C" {
#include "access/xact.h"
#include "access/xlog.h"
#include "access/xlog_internal.h"
#include "access/xlogreader.h"
#include "access/xlogutils.h"
}

namespace cleave::extension {

Lsn end_of_wal() {
  XLogRecPtr end = pg_call(GetXLogInsertRecPtr);
  // After a record that fills its page, the insert position is past the next page's header.
  if (XLogSegmentOffset(end, wal_segment_size) == SizeOfXLogLongPHD) {
    end -= SizeOfXLogLongPHD;
  } else if (end % XLOG_BLCKSZ == SizeOfXLogShortPHD) {
    end -= SizeOfXLogShortPHD;
  }
  return Lsn{end};
}

Lsn end_of_commit(TransactionId transaction, Lsn from) {
  XLogReaderRoutine routine{read_local_xlog_page_no_wait, wal_segment_open, wal_segment_close};
  ReadLocalXLogPageNoWaitPrivate progress{};
  const std::unique_ptr<XLogReaderState, decltype(&XLogReaderFree)> reader(
      pg_call(XLogReaderAllocate, wal_segment_size, nullptr, &routine, &progress), XLogReaderFree);
  if (!reader) throw Error(sqlstate::kOutOfMemory, "out of memory");
  pg_call(XLogBeginRead, reader.get(), from.value());
  for (char* failure = nullptr; pg_call(XLogReadRecord, reader.get(), &failure) != nullptr;) {
    if (XLogRecGetRmid(reader) == RM_XACT_ID && XLogRecGetXid(reader) == transaction &&
        (XLogRecGetInfo(reader) & XLOG_XACT_OPMASK) == XLOG_XACT_COMMIT) {
      return Lsn{reader->EndRecPtr};
    }
  }
  throw Error(sqlstate::kDataCorrupted, "the WAL has no commit of transaction {} after {}",
              transaction, from.text());
}

}  // namespace cleave::extension
