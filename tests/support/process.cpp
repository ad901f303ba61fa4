#include "support/process.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <system_error>

#include "core/base/error.h"
#include "support/sandbox.h"

namespace cleave::test {
namespace {

// A postmaster takes its children with it on this signal, which it cannot do on SIGKILL.
constexpr int kEndAtOnce = SIGQUIT;
constexpr int kCannotRun = 127;

void redirect(int stream, const char* file, int flags) {
  const int opened = open(file, flags | O_CLOEXEC, 0644);
  if (opened < 0 || dup2(opened, stream) < 0) _exit(kCannotRun);
}

pid_t spawn(const Command& command, const char* output, const char* errors) {
  std::vector<char*> arguments;
  for (const std::string& word : command) arguments.push_back(const_cast<char*>(word.c_str()));
  arguments.push_back(nullptr);

  const pid_t parent = getpid();
  const pid_t child = fork();
  if (child < 0) throw std::system_error(errno, std::generic_category(), "fork");
  if (child > 0) return child;

  // A shell starts its background jobs with the signal ignored.
  std::signal(kEndAtOnce, SIG_DFL);
  prctl(PR_SET_PDEATHSIG, kEndAtOnce);
  if (getppid() != parent) _exit(kCannotRun);
  redirect(STDIN_FILENO, "/dev/null", O_RDONLY);
  redirect(STDOUT_FILENO, output, O_WRONLY | O_CREAT | O_APPEND);
  redirect(STDERR_FILENO, errors, O_WRONLY | O_CREAT | O_APPEND);
  execvp(arguments.front(), arguments.data());
  _exit(kCannotRun);
}

}  // namespace

Process::Process(const Command& command, const std::filesystem::path& output,
                 const std::filesystem::path& errors)
    : pid_(spawn(command, output.c_str(), errors.c_str())) {}

Process::~Process() {
  signal(kEndAtOnce);
  wait();
}

bool Process::running() {
  reap(WNOHANG);
  return !status_;
}

void Process::signal(int number) {
  if (running()) kill(pid_, number);
}

int Process::wait() {
  while (!status_) reap(0);
  return *status_;
}

void Process::reap(int options) {
  int status = 0;
  if (status_ || waitpid(pid_, &status, options) != pid_) return;
  status_ = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

Program::Program(const Command& command)
    : folder_(new_folder()), process_(command, folder_ / "output", folder_ / "errors") {}

std::string Program::output() const { return read_file(folder_ / "output"); }

Outcome Program::finish() {
  const int status = process_.wait();
  return {status, output(), read_file(folder_ / "errors")};
}

std::string output_of(const Command& command) {
  Outcome outcome = Program(command).finish();
  if (outcome.status != 0) {
    throw Error(sqlstate::kInternal, "{} ended with status {}: {}", command.front(), outcome.status,
                outcome.errors);
  }
  return std::move(outcome.output);
}

}  // namespace cleave::test
