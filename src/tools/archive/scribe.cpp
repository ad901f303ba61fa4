#include "tools/archive/scribe.h"

namespace cleave::archive {
namespace {

constexpr std::size_t kMostAhead = 4 << 20;
constexpr std::size_t kMostSpares = 16;
constexpr std::size_t kLargestSpare = 2 << 20;

}  // namespace

Scribe::Scribe(Store& store, Compression compression)
    : store_(store), compression_(compression), thread_([this] { run(); }) {}

Scribe::~Scribe() {
  {
    const std::scoped_lock lock(mutex_);
    ending_ = true;
  }
  changed_.notify_all();
  thread_.join();
}

void Scribe::append(const std::string& staged, std::string bytes) {
  std::unique_lock lock(mutex_);
  wait_until_at_most(kMostAhead, lock);
  ahead_ += pieces_.emplace_back(Piece{staged, std::move(bytes)}).bytes.capacity();
  lock.unlock();
  changed_.notify_all();
}

void Scribe::finish() {
  std::unique_lock lock(mutex_);
  wait_until_at_most(0, lock);
}

void Scribe::wait_until_at_most(std::size_t memory, std::unique_lock<std::mutex>& lock) {
  changed_.wait(lock, [&] { return failure_ || ahead_ <= memory; });
  if (failure_) std::rethrow_exception(failure_);
}

std::string Scribe::spare_buffer() {
  const std::scoped_lock lock(mutex_);
  if (spares_.empty()) return {};
  std::string buffer = std::move(spares_.back());
  spares_.pop_back();
  buffer.clear();
  return buffer;
}

void Scribe::run() {
  try {
    for (std::string compressed;; changed_.notify_all()) {
      std::unique_lock lock(mutex_);
      changed_.wait(lock, [&] { return ending_ || !pieces_.empty(); });
      if (ending_) return;
      Piece piece = std::move(pieces_.front());
      pieces_.pop_front();
      lock.unlock();
      store_.append(piece.staged, compress(compression_, piece.bytes, compressed));
      lock.lock();
      ahead_ -= piece.bytes.capacity();
      if (spares_.size() < kMostSpares && piece.bytes.capacity() <= kLargestSpare) {
        spares_.push_back(std::move(piece.bytes));
      }
    }
  } catch (...) {
    const std::scoped_lock lock(mutex_);
    failure_ = std::current_exception();
    changed_.notify_all();
  }
}

}  // namespace cleave::archive
