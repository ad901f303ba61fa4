#include "driver/run.h"

#include <algorithm>

#include "core/job/names.h"
#include "core/pq/replication.h"
#include "driver/backends.h"
#include "driver/watch.h"

namespace cleave::driver {
namespace {

constexpr Milliseconds kHeartbeat{200};
constexpr Milliseconds kWatchInterval{500};
constexpr std::chrono::seconds kHealthyAttempt{3};

}  // namespace

Run::Run(Host& host, JobId job, Tenure& tenure)
    : host_(&host),
      tenure_(&tenure),
      record_(host.home(), job),
      status_(record_.read()),
      progress_(status_.progress),
      nodes_(record_.involved_nodes()),
      heartbeat_(kHeartbeat),
      watch_(kWatchInterval) {
  // The last fault stays on show for as long as attempts fail at once.
  heartbeat_.due();
}

Session& Run::session_on(NodeId node) {
  if (node == kCoordinator) return home();
  if (const auto known = workers_.find(node); known != workers_.end()) return known->second;
  // Like the home session, it serves the clean-up of a cancelled job, so no request interrupts it.
  Session& worker = workers_.emplace(node, open(host_->login_to(node), *host_)).first->second;
  end_backends(worker, job(), *host_);
  return worker;
}

std::string Run::slot_on(NodeId node) {
  if (const auto known = slots_.find(node); known != slots_.end()) return known->second;
  const auto database = session_on(node).value<DatabaseId>(
      sql("SELECT oid FROM pg_database WHERE datname = current_database()"));
  return slots_[node] = job::slot_name(database, job());
}

void Run::enter(job::State state) {
  if (state == status_.state) return;
  publish_progress();
  record_.enter(state);
  status_.state = state;
}

std::optional<job::Moment> Run::open_question() {
  const std::optional<job::Moment> asked_at = host_->requests().verify;
  return asked_at && verdict() && verdict()->began_at >= *asked_at ? std::nullopt : asked_at;
}

void Run::note_routine() {
  if (Clock::now() - started_ >= kHealthyAttempt) note_advance();
}

void Run::set_outrun(std::optional<Duration> lag) {
  if (!lag) return outrun_.reset();
  if (!outrun_) log("falls behind, because writes outrun catch-up");
  outrun_ = fmt::format("writes that outrun catch-up ({} s behind)",
                        std::chrono::round<std::chrono::seconds>(*lag).count());
}

pq::Connection Run::connect(NodeId node) { return open(address_of(node), *this); }

pq::Connection Run::connect_for_replication(NodeId node) {
  return open(pq::for_replication(address_of(node)), *this);
}

pq::Address Run::address_of(NodeId node) {
  session_on(node);  // Ends what an earlier attempt left there, and would end a new one too.
  return node == kCoordinator ? host_->login() : host_->login_to(node);
}

pq::Connection Run::open(pq::Address address, pq::Waiter& waiter) {
  address["application_name"] = job::application_name(job());
  pq::Connection connection(address, waiter);
  connection.execute(sql("SELECT cleave_internal.begin_session()"));
  return connection;
}

void Run::wait(std::span<const pq::Watch> sockets, Deadline deadline) {
  host_->wait(sockets, std::min(deadline, after(kHeartbeat)));
  attend();
}

void Run::attend() {
  if (undisturbed_) return;
  const Requests requests = host_->requests();
  if (requests.cancel || requests.pause.value_or(is_paused()) != is_paused()) throw Interrupted{};
  if (requests.cutover && !status_.may_cut_over) {
    record_.allow_cutover();
    status_.may_cut_over = true;
  }
  if (watch_.due()) watch_nodes(*this);
  if (heartbeat_.due()) publish_progress();
}

void Run::publish_progress() {
  progress_.blocked_by = held_up_by_ ? held_up_by_ : describe_lock_waits(home(), job());
  if (!progress_.blocked_by) progress_.blocked_by = outrun_;
  if (progress_ == status_.progress) return;
  record_.report(progress_);
  status_.progress = progress_;
}

}  // namespace cleave::driver
