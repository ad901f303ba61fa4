#include "tools/archive/registrar.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>

#include "tools/feed/sink.h"
#include "tools/program/report.h"

namespace cleave::archive {
namespace {

constexpr std::chrono::seconds kRetryPause{10};

}  // namespace

Registrar::~Registrar() {
  if (child_) kill(-*child_, SIGTERM);
}

bool Registrar::step() {
  std::deque<std::string>& waiting = ledger_.state().finished;
  if (!command_) waiting.clear();
  if (child_) {
    int status = -1;
    if (waitpid(*child_, &status, WNOHANG) == 0) return true;
    child_.reset();
    if (status != 0) {
      program::report_warning(
          fmt::format("the command of --on-finish failed for {}, with status {}", waiting.front(),
                      WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status)));
      next_attempt_ = after(kRetryPause);
      return false;
    }
    waiting.pop_front();
  }
  if (!waiting.empty() && Clock::now() >= next_attempt_) {
    start(ledger_.store().address(waiting.front()));
  }
  return true;
}

void Registrar::start(const std::string& folder) {
  // The shell reads the user's command, but gets the folder as an argument and never as text.
  const std::string script = *command_ + R"( "$@")";
  const std::array<const char*, 6> words{"sh", "-c", script.c_str(), "sh", folder.c_str(), nullptr};
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t ignored;
  sigemptyset(&ignored);
  sigaddset(&ignored, SIGPIPE);
  posix_spawnattr_setsigdefault(&attributes, &ignored);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETPGROUP);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  pid_t child = 0;
  const int code = posix_spawn(&child, "/bin/sh", &actions, &attributes,
                               const_cast<char* const*>(words.data()), environ);
  posix_spawn_file_actions_destroy(&actions);
  posix_spawnattr_destroy(&attributes);
  if (code != 0) throw Error(feed::kUndeliverable, "cannot run /bin/sh: {}", std::strerror(code));
  child_ = child;
}

}  // namespace cleave::archive
