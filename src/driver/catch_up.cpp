#include "driver/catch_up.h"

#include <algorithm>

#include "core/job/names.h"
#include "driver/watch.h"

namespace cleave::driver {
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
  require_slot(run, node);
  const bool involves_workers = run.nodes().size() > 1;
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

CatchUp::Lane::Lane(Run& run, NodeId from, std::size_t lanes)
    : node(from),
      stream(open_stream(run, from)),
      loader(run.connect(), run.job(), from),
      follower(stream, loader, run.record().position(from), lanes) {}

CatchUp::CatchUp(Run& run) : run_(&run) {
  run.rely_on_slots();
  const auto nodes = run.record().followed_nodes();
  for (const NodeId node : nodes) lanes_.emplace_back(run, node, nodes.size());
}

Duration CatchUp::round() {
  const Deadline start = Clock::now();
  set_goals();
  reach_goals();
  const Duration took = Clock::now() - start;
  // After a long round, more is waiting.
  if (took < kProgressInterval) run_->progress().lag_bytes = 0;
  report_trend();
  run_->note_routine();
  return took;
}

void CatchUp::stop_at(const std::map<NodeId, Lsn>& positions) {
  for (Lane& lane : lanes_) lane.goal = positions.at(lane.node);
  reach_goals();
}

void CatchUp::reach_goals() {
  while (!pursue_goals(after(kProgressInterval))) {
    std::uint64_t lag = 0;
    for (const Lane& lane : lanes_) lag += lane.follower.loaded().bytes_behind(flush_wal(lane));
    run_->progress().lag_bytes = lag;
    report_trend();
    run_->attend();
  }
}

void CatchUp::report_trend() {
  std::optional<Duration> worst;
  for (const Lane& lane : lanes_)
    worst = std::max(worst, run_->lag_on(lane.node).if_growing(lane.follower.loaded()));
  run_->set_outrun(worst);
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

}  // namespace cleave::driver
