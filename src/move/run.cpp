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

std::string Run::slot() const { return job::slot_name(host_->database(), job()); }

void Run::enter(job::State state) {
  if (state == status_.state) return;
  publish_progress();
  record_.enter(state);
  status_.state = state;
}

pq::Connection Run::connect() { return open(host_->login()); }

pq::Connection Run::connect_for_replication() { return open(pq::for_replication(host_->login())); }

pq::Connection Run::open(pq::Address address) {
  address["application_name"] = job::application_name(job());
  pq::Connection connection(address, *this);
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
