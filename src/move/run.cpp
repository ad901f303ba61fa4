#include "move/run.h"

#include <algorithm>

#include "job/names.h"
#include "move/backends.h"
#include "pq/replication.h"

namespace cleave::move {
namespace {

constexpr Milliseconds kHeartbeat{200};

}  // namespace

Run::Run(Host& host, JobId job)
    : host_(&host),
      record_(host.home(), job),
      status_(record_.read()),
      progress_(status_.progress),
      heartbeat_(kHeartbeat) {}

Session& Run::session_on(NodeId node) {
  if (node == kCoordinator) return home();
  if (const auto known = workers_.find(node); known != workers_.end()) return known->second;
  // Like the home session, it serves the clean-up of a cancelled job, so no request interrupts it.
  Session& worker = workers_.emplace(node, open(host_->login_to(node), *host_)).first->second;
  end_backends(worker, job(), *host_);
  return worker;
}

std::string Run::slot_on(NodeId node) {
  return job::slot_name(session_on(node).value<DatabaseId>(
                            sql("SELECT oid FROM pg_database WHERE datname = current_database()")),
                        job());
}

void Run::enter(job::State state) {
  if (state == status_.state) return;
  publish_progress();
  record_.enter(state);
  status_.state = state;
}

pq::Connection Run::connect() { return open(host_->login(), *this); }

pq::Connection Run::connect_for_replication(NodeId node) {
  session_on(node);  // Ends what an earlier attempt left there, and would end this too.
  return open(pq::for_replication(node == kCoordinator ? host_->login() : host_->login_to(node)),
              *this);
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
  if (requests.cancel) throw Cancelled{};
  if (requests.cutover && !status_.may_cut_over) {
    record_.allow_cutover();
    status_.may_cut_over = true;
  }
  if (heartbeat_.due()) publish_progress();
}

void Run::publish_progress() {
  progress_.blocked_by = held_up_by_ ? held_up_by_ : describe_lock_waits(home(), job());
  if (progress_ == status_.progress) return;
  record_.report(progress_);
  status_.progress = progress_;
}

}  // namespace cleave::move
