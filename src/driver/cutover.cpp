#include <algorithm>
#include <vector>

#include "core/base/back_off.h"
#include "driver/backends.h"
#include "driver/catch_up.h"
#include "driver/steps.h"
#include "driver/verify.h"

namespace cleave::driver {
namespace {

constexpr Milliseconds kPoll{20};
constexpr BackOff kBackOff{Milliseconds{50}, Milliseconds{1000}, 1.5};
constexpr int kPatientTries = 5;

// The commit must be on disk before anyone writes to the new shards or the slot goes. When one node
// drops rows because another has them, it must also be on the synchronous standbys, whatever the
// default is: some of the rows may have been committed so.
Text durability_of_cutover(Run& run) { return {run.nodes().size() == 1 ? "local" : "on"}; }

std::vector<NodeId> workers_without_sources(Run& run) {
  std::vector<NodeId> nodes = run.nodes();
  std::erase(nodes, kCoordinator);
  for (const NodeId followed : run.record().followed_nodes()) std::erase(nodes, followed);
  return nodes;
}

class Cutover {
 public:
  Cutover(Run& run, CatchUp& catch_up)
      : run_(&run),
        catch_up_(&catch_up),
        connection_(run.connect()),
        durability_(durability_of_cutover(run)),
        receivers_(workers_without_sources(run)) {}

  void run() {
    for (int attempts = 1;; ++attempts) {
      verify_if_asked(*run_, *catch_up_);
      if (!run_->verdict() || run_->verdict()->differences != 0 || run_->verdict()->obstacle)
        require_clean_verdict(*run_, *catch_up_);
      // Also fills the backend's caches, so that it does not do so while holding the locks.
      connection_.execute(sql("SELECT cleave_internal.rehearse_cutover({})", run_->job()));
      if (attempt(catch_up_->get_close())) break;
      if (contended_) outwait(LockHolders(run_->home(), *contended_));
      catch_up_->follow_until(after(kBackOff.pause_after(attempts)));
    }
    run_->reach(job::FaultPoint::cut_over);
    run_->record().report_pause(std::chrono::duration<double, std::milli>{
        connection_.value<double>(sql("SELECT cleave_internal.last_pause_ms()"))});
  }

 private:
  // Transactions that always overlap, and each outlast the timeout, would hold the job up for good.
  Milliseconds lock_timeout() const {
    const Settings settings = run_->settings();
    const Milliseconds longest =
        std::max(settings.cutover_lock_timeout, settings.max_cutover_lock_timeout);
    Milliseconds timeout = settings.cutover_lock_timeout;
    for (int defeat = kPatientTries; defeat <= defeats_; ++defeat)
      timeout = std::min(longest, timeout * 3 / 2 + Milliseconds{1});
    return timeout;
  }

  // Whether the new shards are in place. If not, nothing has changed and no lock is held.
  bool attempt(Duration last_round) {
    const Milliseconds timeout = lock_timeout();
    std::string cause = "a table is in use";
    try {
      if (lock(timeout)) {
        if (drain_and_swap(std::max<Duration>(timeout, 3 * last_round))) return true;
        cause = "the last changes took too long";
      }
    } catch (const Error& error) {
      if (error.state() != sqlstate::kLockNotAvailable) throw;
      cause = "a new shard or a catalog is in use";
    }
    connection_.execute(sql("ROLLBACK"));
    run_->log(fmt::format("puts its cutover off, because {}", cause));
    return false;
  }

  bool lock(Milliseconds timeout) {
    contended_.reset();
    contended_ = connection_
                     .row(sql("BEGIN; SET LOCAL synchronous_commit = {};"
                              " SELECT cleave_internal.lock_for_cutover({}, {}, ARRAY[{}]::oid[])",
                              durability_, run_->job(), timeout.count(), lock_first_))
                     .maybe<RelationId>(0);
    if (!contended_) return true;
    ++defeats_;
    // The application probably locks this one before the others, so do the same next time.
    std::erase(lock_first_, *contended_);
    lock_first_.insert(lock_first_.begin(), *contended_);
    return false;
  }

  // A large transaction may have committed just before the locks were granted, so the last
  // changes get only so much time.
  bool drain_and_swap(Duration time_to_drain) {
    const Run::Undisturbed undisturbed(*run_);
    run_->reach(job::FaultPoint::locked);
    if (!catch_up_->drain(after(time_to_drain))) return false;
    // The cutover's own connection to such a node may have been made anew, to a promoted standby.
    for (const NodeId node : receivers_) run_->session_on(node).execute(sql("SELECT"));
    run_->reach(job::FaultPoint::drained);
    connection_.execute(sql("SELECT cleave_internal.swap({}); COMMIT", run_->job()));
    return true;
  }

  // Queueing again behind the same transactions would only stall the application again.
  void outwait(const LockHolders& holders) {
    while (const std::optional<std::string> remaining = holders.describe_remaining()) {
      run_->set_held_up_by(remaining);
      verify_if_asked(*run_, *catch_up_);
      catch_up_->follow_until(after(5 * kPoll));
    }
    const bool hopeless =
        defeats_ > kPatientTries && lock_timeout() >= run_->settings().max_cutover_lock_timeout;
    run_->set_held_up_by(
        hopeless ? std::optional{"overlapping transactions; raise cleave.max_cutover_lock_timeout"}
                 : std::nullopt);
  }

  Run* run_;
  CatchUp* catch_up_;
  pq::Connection connection_;
  Text durability_;
  std::vector<NodeId> receivers_;
  std::optional<RelationId> contended_;
  std::vector<RelationId> lock_first_;
  int defeats_ = 0;
};

}  // namespace

void follow_and_cut_over(Run& run) {
  CatchUp catch_up(run);
  catch_up.get_close();
  run.reach(job::FaultPoint::caught_up);
  while (!run.may_cut_over()) {
    run.enter(job::State::ready);
    verify_if_asked(run, catch_up);
    catch_up.follow_until(after(kPoll));
  }
  run.enter(job::State::cutting_over);
  require_clean_verdict(run, catch_up);
  Cutover(run, catch_up).run();
}

}  // namespace cleave::driver
