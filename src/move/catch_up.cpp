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

// With several lanes, one may be waiting for a lock that another's open transaction holds.
constexpr Milliseconds kTurn{20};

pq::ReplicationStream open_stream(Run& run, NodeId node) {
  const std::string slot = run.slot_on(node);
  // Slots are not in backups, nor on a standby that was promoted.
  if (run.session_on(node)
          .query(sql("SELECT FROM pg_replication_slots WHERE slot_name = {}", Text{slot}))
          .empty()) {
    throw Error(sqlstate::kStartOver, "the job's replication slot is gone");
  }
  const bool involves_workers =
      run.home().value<bool>(sql("SELECT EXISTS (SELECT FROM cleave_internal.job_source WHERE "
                                 "job_id = {} AND node_id <> 0 AND relation IS NOT NULL"
                                 " UNION ALL SELECT FROM cleave_internal.job_target WHERE job_id = "
                                 "{} AND node_id <> 0 AND relation IS NOT NULL)",
                                 run.job(), run.job()));
  const std::string job = std::to_string(run.job().value());
  using Options = std::map<std::string, std::string>;
  return {run.connect_for_replication(node), Identifier{slot}, run.record().position(node),
          involves_workers ? Options{{"relay_job", job}}
                           : Options{{"proto_version", "1"},
                                     {"publication_names", job::publication_name(run.job())},
                                     {"binary", "true"},
                                     {"job", job}}};
}

}  // namespace

CatchUp::Lane::Lane(Run& run, NodeId from)
    : node(from),
      stream(open_stream(run, from)),
      loader(run.connect(), run.job(), from),
      follower(stream, loader, run.record().position(from)) {}

CatchUp::CatchUp(Run& run) : run_(&run) {
  for (const NodeId node : run.record().followed_nodes()) lanes_.emplace_back(run, node);
}

Duration CatchUp::round() {
  const Deadline start = Clock::now();
  set_goals();
  while (!pursue_goals(after(kProgressInterval))) {
    std::uint64_t lag = 0;
    for (const Lane& lane : lanes_) lag += lane.follower.loaded().bytes_behind(flush_wal(lane));
    run_->progress().lag_bytes = lag;
    run_->attend();
  }
  run_->progress().lag_bytes = 0;
  return Clock::now() - start;
}

bool CatchUp::drain(Deadline deadline) {
  set_goals();
  return pursue_goals(deadline);
}

void CatchUp::set_goals() {
  for (Lane& lane : lanes_) lane.goal = flush_wal(lane);
}

bool CatchUp::pursue_goals(Deadline deadline) {
  while (true) {
    bool reached = true;
    for (Lane& lane : lanes_)
      reached &= lane.follower.catch_up(lane.goal, std::min(deadline, after(kTurn)));
    if (reached || Clock::now() >= deadline) return reached;
  }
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

Lsn CatchUp::flush_wal(const Lane& lane) {
  return run_->session_on(lane.node).value<Lsn>(sql("SELECT cleave_internal.flush_wal()"));
}

}  // namespace cleave::move
