#pragma once

#include <condition_variable>
#include <deque>
#include <exception>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "tools/archive/compression.h"
#include "tools/archive/store.h"

namespace cleave::archive {

// Compresses and appends to staged files in a thread of its own, in the order given. Once that has
// failed, nothing more is written, and each later append() and finish() throws the failure.
class Scribe {
 public:
  Scribe(Store& store, Compression compression);
  Scribe(const Scribe&) = delete;
  Scribe& operator=(const Scribe&) = delete;
  // Drops what is not yet written.
  ~Scribe();

  // Waits while too much is ahead.
  void append(const std::string& staged, std::string bytes);
  // Returns once the store has all that was appended.
  void finish();
  // Empty, and with the memory of an earlier append() if there is some to spare.
  std::string spare_buffer();

 private:
  struct Piece {
    std::string staged;
    std::string bytes;
  };

  void run();
  void wait_until_at_most(std::size_t memory, std::unique_lock<std::mutex>& lock);

  Store& store_;
  Compression compression_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Piece> pieces_;
  // The capacity of those, and of the one that is being written.
  std::size_t ahead_ = 0;
  std::vector<std::string> spares_;
  std::exception_ptr failure_;
  bool ending_ = false;
  std::thread thread_;
};

}  // namespace cleave::archive
