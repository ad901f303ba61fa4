#include "move/catch_up.h"

#include <algorithm>

#include "job/names.h"

namespace cleave::move {
namespace {

constexpr Milliseconds kProgressInterval{200};
constexpr Milliseconds kLeisurelyRound{50};
// A round this short leaves little for the cutover to do. Each longer one relaxes the bar a
// little, so that a slow disk does not keep the job from ever trying.
constexpr Milliseconds kShortRound{5};
constexpr Milliseconds kRelaxation{1};

pq::ReplicationStream open_stream(Run& run) {
  // Slots are not in backups, nor on a standby that was promoted.
  if (run.home()
          .query(sql("SELECT FROM pg_replication_slots WHERE slot_name = {}", Text{run.slot()}))
          .empty()) {
    throw Error(sqlstate::kStartOver, "the job's replication slot is gone");
  }
  return {run.connect_for_replication(),
          Identifier{run.slot()},
          run.record().position(),
          {{"proto_version", "1"},
           {"publication_names", job::publication_name(run.job())},
           {"binary", "true"},
           {"job", std::to_string(run.job().value())}}};
}

}  // namespace

CatchUp::CatchUp(Run& run)
    : run_(&run),
      stream_(open_stream(run)),
      loader_(run.connect(), run.job()),
      follower_(stream_, loader_, run.record().position()) {}

Duration CatchUp::round() {
  const Deadline start = Clock::now();
  const Lsn target = flush_wal();
  while (!follower_.catch_up(target, after(kProgressInterval))) {
    run_->progress().lag_bytes = follower_.loaded().bytes_behind(flush_wal());
    run_->attend();
  }
  run_->progress().lag_bytes = follower_.loaded().bytes_behind(target);
  return Clock::now() - start;
}

Duration CatchUp::get_close() {
  for (Duration bar = kShortRound;; bar += kRelaxation) {
    const Duration took = round();
    if (took <= bar) return took;
    run_->attend();
  }
}

void CatchUp::follow_until(Deadline deadline) {
  do {
    const Deadline next = std::min(deadline, after(kLeisurelyRound));
    round();
    run_->sleep_until(next);
    run_->attend();
  } while (Clock::now() < deadline);
}

Lsn CatchUp::flush_wal() {
  return run_->home().value<Lsn>(sql("SELECT cleave_internal.flush_wal()"));
}

}  // namespace cleave::move
