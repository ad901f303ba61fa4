#include "extension/cluster/transaction/commit_gate.h"

#include <atomic>

#include "extension/pg/process/background.h"
#include "extension/pg/shared.h"
#include "extension/pg/transaction.h"

namespace cleave::extension {
namespace {

constexpr std::chrono::seconds kLongestClosed{2};
constexpr Milliseconds kPause{1};

struct Gate {
  std::atomic<Deadline> closed_until;
  std::atomic<int> passing;
};

const Shared<Gate> commit_gate{"cleave commit gate"};

bool is_closed() {
  const Deadline until = commit_gate->closed_until;
  return until != Deadline{} && Clock::now() < until;
}

struct Passing {
  ~Passing() {
    if (counts) --commit_gate->passing;
  }

  bool counts = false;
};

}  // namespace

void await_open_commit_gate() {
  while (is_closed()) latch_waiter().sleep_until(after(kPause));
}

// Each side announces itself before it looks for the other.
void pass_commit_gate() {
  auto& own = Transaction::part<Passing>();
  while (!own.counts) {
    await_open_commit_gate();
    ++commit_gate->passing;
    own.counts = !is_closed();
    if (!own.counts) --commit_gate->passing;
  }
}

// The sleep is short and cannot be interrupted, since no destructor would open the gate yet.
ClosedCommitGate::ClosedCommitGate(Duration patience) : deadline_(after(kLongestClosed)) {
  commit_gate->closed_until = deadline_;
  for (const Deadline limit = after(patience); Clock::now() < limit;
       pg_usleep(std::chrono::microseconds{kPause}.count())) {
    is_clear_ = commit_gate->passing == 0;
    if (is_clear_) return;
  }
}

ClosedCommitGate::~ClosedCommitGate() { commit_gate->closed_until = Deadline{}; }

}  // namespace cleave::extension
