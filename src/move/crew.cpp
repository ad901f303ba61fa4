#include "move/crew.h"

#include <algorithm>
#include <vector>

namespace cleave::move {

void Crew::start(const Sql& statement) {
  while (collect() >= static_cast<std::size_t>(run_->settings().max_workers)) wait(kNever);
  auto worker = std::ranges::find(workers_, false, &pq::Connection::busy);
  if (worker == workers_.end()) worker = workers_.insert(worker, run_->connect());
  worker->send(statement);
}

void Crew::idle_until(Deadline deadline) {
  for (collect(); Clock::now() < deadline; collect()) wait(deadline);
}

void Crew::finish() {
  while (collect() != 0) wait(kNever);
}

// Takes the results that have come, and returns how many workers are still busy.
std::size_t Crew::collect() {
  for (pq::Connection& worker : workers_) {
    if (worker.busy() && worker.answered()) on_result_(worker.finish());
  }
  return std::ranges::count(workers_, true, &pq::Connection::busy);
}

void Crew::wait(Deadline deadline) {
  std::vector<pq::Watch> sockets;
  for (const pq::Connection& worker : workers_) {
    if (worker.busy()) sockets.push_back(worker.watch());
  }
  run_->wait(sockets, deadline);
}

}  // namespace cleave::move
