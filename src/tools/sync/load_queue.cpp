#include "tools/sync/load_queue.h"

#include <algorithm>

namespace cleave::sync {
namespace {

// How soon a waiting reader notices that the program ends.
constexpr Milliseconds kMoment{50};
// A new session must first read the catalog about each table, so a short wait for one that has done
// so costs less.
constexpr Milliseconds kWaitForSession{25};

}  // namespace

void LoadQueue::push(Outbox& outbox) {
  if (outbox.empty()) return;
  const std::scoped_lock lock(mutex_);
  for (LoadTask& task : outbox.take()) {
    Backlog& backlog = backlogs_[task.pipeline.get()];
    ++backlog.batches;
    backlog.bytes += task.batch->footprint();
    waiting_.push_back(std::move(task));
  }
  pushed_.notify_all();
}

LoadQueue::Backlog LoadQueue::backlog(const Pipeline& pipeline) const {
  const std::scoped_lock lock(mutex_);
  const auto found = backlogs_.find(&pipeline);
  return found == backlogs_.end() ? Backlog{} : found->second;
}

std::size_t LoadQueue::size() const {
  const std::scoped_lock lock(mutex_);
  return waiting_.size() + loading_.size();
}

void LoadQueue::await_progress() {
  std::unique_lock lock(mutex_);
  done_.wait_for(lock, kMoment, [&] { return std::exchange(progressed_, false); });
}

LoadQueue::Closer::~Closer() {
  const std::scoped_lock lock(queue_.mutex_);
  queue_.closed_ = true;
  queue_.pushed_.notify_all();
}

// Empty once the queue is closed.
std::optional<LoadTask> LoadQueue::take(bool is_first) {
  std::unique_lock turn(next_to_begin_, std::defer_lock);
  if (is_first) turn.lock();
  std::unique_lock lock(mutex_);
  for (Deadline due = kNever; !closed_;) {
    const auto first = std::ranges::find_if(waiting_, [&](const LoadTask& task) {
      return !loading_.contains(task.pipeline.get()) && task.stage->before.expired();
    });
    if (first == waiting_.end()) {
      due = kNever;
      pushed_.wait(lock);
      continue;
    }
    due = std::min(due, after(kWaitForSession));
    if (is_first && begun_ && Clock::now() < due) {
      pushed_.wait_until(lock, due);
      continue;
    }
    begun_ = true;
    LoadTask task = std::move(*first);
    waiting_.erase(first);
    loading_.insert(task.pipeline.get());
    if (waiting_.empty()) pushed_.notify_all();
    return task;
  }
  return std::nullopt;
}

void LoadQueue::serve(pq::Waiter& waiter) {
  std::optional<pq::Connection> connection;
  for (bool is_first = true; std::optional<LoadTask> task = take(is_first); is_first = false) {
    task->pipeline->load(*task->batch, connection, waiter);
    const std::scoped_lock lock(mutex_);
    loading_.erase(task->pipeline.get());
    Backlog& backlog = backlogs_[task->pipeline.get()];
    backlog.bytes -= task->batch->footprint();
    if (--backlog.batches == 0) backlogs_.erase(task->pipeline.get());
    task->stage.reset();
    if (!waiting_.empty()) pushed_.notify_all();
    progressed_ = true;
    done_.notify_all();
  }
}

}  // namespace cleave::sync
