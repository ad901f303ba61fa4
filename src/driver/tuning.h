#pragma once

#include "driver/host.h"

namespace cleave::driver {

// A running job's settings. For each, the latest word counts: that of the session which submitted
// or resumed the job, or a change of the server's configuration.
class Tuning {
 public:
  Tuning(Host& host, JobId job);

  Settings now();

 private:
  Host* host_;
  job::Record record_;
  Settings configured_;
  std::optional<job::PinnedSettings> pinned_;
};

}  // namespace cleave::driver
