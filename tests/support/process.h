#pragma once

#include <sys/types.h>

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace cleave::test {

// A program, looked up on PATH, and its arguments. The sandbox's programs come first on PATH.
using Command = std::vector<std::string>;

// A child process. It ends with this object at the latest, or with the thread that started it.
class Process {
 public:
  // Standard output and standard error are appended to the two files, which may be the same.
  Process(const Command& command, const std::filesystem::path& output,
          const std::filesystem::path& errors);
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  pid_t pid() const { return pid_; }
  bool running();
  void signal(int number);
  // The exit status, or 128 plus the signal that ended the process.
  int wait();

 private:
  void reap(int options);

  pid_t pid_;
  std::optional<int> status_;
};

struct Outcome {
  int status;
  std::string output;
  std::string errors;
};

// A client program that runs beside the test.
class Program {
 public:
  explicit Program(const Command& command);

  bool running() { return process_.running(); }
  void signal(int number) { process_.signal(number); }
  // What it has written to standard output so far.
  std::string output() const;
  Outcome finish();

 private:
  std::filesystem::path folder_;
  Process process_;
};

// Runs a program to its end and returns its standard output. Throws if it fails.
std::string output_of(const Command& command);

}  // namespace cleave::test
