#pragma once

#include <sys/types.h>

#include <optional>
#include <string>

#include "core/base/clock.h"
#include "tools/archive/ledger.h"

namespace cleave::archive {

// Runs the user's command for each finished folder in turn, beside the archiving. A folder leaves
// the ledger's list once the command has succeeded.
class Registrar {
 public:
  Registrar(Ledger& ledger, std::optional<std::string> command)
      : ledger_(ledger), command_(std::move(command)) {}
  Registrar(const Registrar&) = delete;
  Registrar& operator=(const Registrar&) = delete;
  ~Registrar();

  // Never waits. False when the command has just failed; it is tried again later.
  bool step();

 private:
  void start(const std::string& folder);

  Ledger& ledger_;
  std::optional<std::string> command_;
  std::optional<pid_t> child_;
  Deadline next_attempt_{};
};

}  // namespace cleave::archive
