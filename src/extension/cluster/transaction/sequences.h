#pragma once

// A value of a sequence must not be committed on a worker while a crash or a failover could still
// take back the coordinator's WAL record for it. That record covers many values, so any session may
// have written it, at any time before.

namespace cleave::extension {

// Waits until all WAL that may be such a record is on disk, and on the synchronous standbys. Call
// it before a worker is asked to commit by itself.
void secure_sequences();

// Call after a commit. Its record is none of a sequence's, and so costs the next writer no flush.
void note_commit_record();

// Call after a commit that has not waited for its record. While a full page of WAL is unflushed,
// each such commit wakes the WAL writer in vain. That costs more than one flush for a page's 200
// records.
void flush_filled_page();

}  // namespace cleave::extension
