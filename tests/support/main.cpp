// The entry point of both GoogleTest programs.

#include <fmt/core.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <string_view>

namespace cleave::test {
namespace {

void give_up(int /*signal*/) {
  constexpr std::string_view kMessage = "[  FAILED  ] The test timed out.\n";
  [[maybe_unused]] const ssize_t written = write(STDOUT_FILENO, kMessage.data(), kMessage.size());
  _exit(EXIT_FAILURE);
}

// Ends the program, and with it its servers, when a test hangs.
class Watchdog final : public testing::EmptyTestEventListener {
  void OnTestStart(const testing::TestInfo& /*test*/) override {
    const char* seconds = std::getenv("CLEAVE_TEST_TIMEOUT");
    std::signal(SIGALRM, give_up);
    alarm(seconds != nullptr ? std::stoi(seconds) : 240);
  }

  void OnTestEnd(const testing::TestInfo& /*test*/) override { alarm(0); }
};

// Appends a line per test to the file from which .ci/run counts.
class Tally final : public testing::EmptyTestEventListener {
  void OnTestEnd(const testing::TestInfo& test) override {
    const char* file = std::getenv("CLEAVE_TALLY");
    if (file == nullptr) return;
    const testing::TestResult& result = *test.result();
    const char* verdict = result.Failed() ? "failed" : result.Skipped() ? "skipped" : "passed";
    std::ofstream(file, std::ios::app)
        << fmt::format("{} {}.{}\n", verdict, test.test_suite_name(), test.name());
  }
};

}  // namespace
}  // namespace cleave::test

int main(int argc, char** argv) {
  setvbuf(stdout, nullptr, _IOLBF, 0);
  testing::InitGoogleMock(&argc, argv);
  testing::TestEventListeners& listeners = testing::UnitTest::GetInstance()->listeners();
  listeners.Append(new cleave::test::Watchdog);
  listeners.Append(new cleave::test::Tally);
  return RUN_ALL_TESTS();
}
