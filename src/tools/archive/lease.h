#pragma once

#include <string>
#include <thread>

#include "tools/archive/bucket.h"

namespace cleave::archive {

// Shows others that this process lives, by writing an object anew every few seconds. No message
// depends on it: it only keeps a second process from ousting the first.
class Lease {
 public:
  // Whether the holder has ended, or was silent for the whole term, which this then waits for.
  static bool is_over(const Bucket& bucket, const std::string& key, Duration term);

  Lease(const Bucket& bucket, std::string key, Duration term);
  Lease(const Lease&) = delete;
  Lease& operator=(const Lease&) = delete;
  ~Lease();

 private:
  const Bucket& bucket_;
  std::string key_;
  std::jthread renewing_;
};

}  // namespace cleave::archive
