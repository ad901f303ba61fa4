#include "sync/load_queue.h"

#include <algorithm>

namespace cleave::sync {
namespace {

// How soon a waiting thread notices that the program ends.
constexpr Milliseconds kMoment{50};

}  // namespace

void LoadQueue::push(Outbox& outbox) {
  if (outbox.empty()) return;
  const std::scoped_lock lock(mutex_);
  for (LoadTask& task : outbox.take()) {
    Backlog& backlog = backlogs_[task.pipeline.get()];
    ++backlog.batches;
    backlog.bytes += task.batch->footprint();
    waiting_.push_back(std::move(task));
    pushed_.notify_one();
  }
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

std::optional<LoadTask> LoadQueue::take() {
  std::unique_lock lock(mutex_);
  auto first = waiting_.end();
  const bool found = pushed_.wait_for(lock, kMoment, [&] {
    first = std::ranges::find_if(waiting_, [&](const LoadTask& task) {
      return !loading_.contains(task.pipeline.get()) && task.stage->before.expired();
    });
    return first != waiting_.end();
  });
  if (!found) return std::nullopt;
  LoadTask task = std::move(*first);
  waiting_.erase(first);
  loading_.insert(task.pipeline.get());
  return task;
}

void LoadQueue::serve(pq::Waiter& waiter) {
  std::optional<pq::Connection> connection;
  for (;; waiter.wait({}, Clock::now())) {
    std::optional<LoadTask> task = take();
    if (!task) continue;
    task->pipeline->load(*task->batch, connection, waiter);
    const std::scoped_lock lock(mutex_);
    loading_.erase(task->pipeline.get());
    Backlog& backlog = backlogs_[task->pipeline.get()];
    backlog.bytes -= task->batch->footprint();
    if (--backlog.batches == 0) backlogs_.erase(task->pipeline.get());
    if (std::exchange(task->stage, nullptr).use_count() == 1) pushed_.notify_all();
    progressed_ = true;
    done_.notify_all();
  }
}

}  // namespace cleave::sync
