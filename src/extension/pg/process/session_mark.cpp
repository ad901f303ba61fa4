#include "extension/pg/process/session_mark.h"

#include <charconv>

#include "core/job/session_marks.h"
#include "extension/pg/guard.h"

extern "C" {
#include "storage/lock.h"
#include "utils/guc.h"
}

namespace cleave::extension {
namespace {

void mark_if_named(std::string_view prefix, job::Mark mark) {
  const std::string_view name = application_name;
  std::uint64_t number = 0;
  if (!name.starts_with(prefix) ||
      std::from_chars(name.data() + prefix.size(), name.data() + name.size(), number).ec !=
          std::errc{}) {
    return;
  }
  LOCKTAG tag;
  SET_LOCKTAG_ADVISORY(tag, MyDatabaseId, static_cast<std::uint32_t>(number >> 32U),
                       static_cast<std::uint32_t>(number), static_cast<std::uint16_t>(mark));
  pg_call(LockAcquire, &tag, ShareLock, /*sessionLock=*/true, /*dontWait=*/false);
}

}  // namespace

void mark_own_session() {
  mark_if_named("cleave job ", job::Mark::job);
  mark_if_named("cleave ", job::Mark::link);
}

}  // namespace cleave::extension
