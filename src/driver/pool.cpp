#include "driver/pool.h"

#include <algorithm>
#include <vector>

namespace cleave::driver {

void Pool::start(const Sql& statement, OnResult on_result, OnError on_error) {
  while (collect() >= static_cast<std::size_t>(run_->settings().max_workers)) wait(kNever);
  auto member = std::ranges::find(members_, false, &Member::busy);
  if (member == members_.end()) member = members_.insert(member, {run_->connect()});
  member->on_result = std::move(on_result);
  member->on_error = std::move(on_error);
  member->connection.send(statement);
}

void Pool::idle_until(Deadline deadline) {
  for (collect(); Clock::now() < deadline; collect()) wait(deadline);
}

void Pool::finish() {
  while (collect() != 0) wait(kNever);
}

void Pool::Member::finish() {
  try {
    on_result(connection.finish());
  } catch (const Error& error) {
    if (!on_error || !on_error(error)) throw;
  }
}

// Takes the results that have come, and returns how many connections are still busy.
std::size_t Pool::collect() {
  for (Member& member : members_) {
    if (member.busy() && member.connection.answered()) member.finish();
  }
  return std::ranges::count(members_, true, &Member::busy);
}

void Pool::wait(Deadline deadline) {
  std::vector<pq::Watch> sockets;
  for (const Member& member : members_) {
    if (member.busy()) sockets.push_back(member.connection.watch());
  }
  run_->wait(sockets, deadline);
}

}  // namespace cleave::driver
