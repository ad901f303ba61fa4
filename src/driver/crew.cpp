#include "driver/crew.h"

#include <algorithm>
#include <vector>

namespace cleave::driver {

void Crew::start(const Sql& statement, OnResult on_result, OnError on_error) {
  while (collect() >= static_cast<std::size_t>(run_->settings().max_workers)) wait(kNever);
  auto worker = std::ranges::find(workers_, false, &Worker::busy);
  if (worker == workers_.end()) worker = workers_.insert(worker, {run_->connect()});
  worker->on_result = std::move(on_result);
  worker->on_error = std::move(on_error);
  worker->connection.send(statement);
}

void Crew::idle_until(Deadline deadline) {
  for (collect(); Clock::now() < deadline; collect()) wait(deadline);
}

void Crew::finish() {
  while (collect() != 0) wait(kNever);
}

void Crew::Worker::finish() {
  try {
    on_result(connection.finish());
  } catch (const Error& error) {
    if (!on_error || !on_error(error)) throw;
  }
}

// Takes the results that have come, and returns how many workers are still busy.
std::size_t Crew::collect() {
  for (Worker& worker : workers_) {
    if (worker.busy() && worker.connection.answered()) worker.finish();
  }
  return std::ranges::count(workers_, true, &Worker::busy);
}

void Crew::wait(Deadline deadline) {
  std::vector<pq::Watch> sockets;
  for (const Worker& worker : workers_) {
    if (worker.busy()) sockets.push_back(worker.connection.watch());
  }
  run_->wait(sockets, deadline);
}

}  // namespace cleave::driver
