// The entry point of both GoogleTest programs.

#include <fmt/core.h>
#include <fnmatch.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <sstream>
#include <string>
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

bool matches(const std::string& pattern, const std::string& text) {
  return fnmatch(pattern.c_str(), text.c_str(), 0) == 0;
}

// tests/skips.txt describes the form of the list.
bool lists_skip(const char* list, const std::string& test, const std::string& reason) {
  const char* server = std::getenv("CLEAVE_SERVER");
  std::ifstream lines(list);
  for (std::string line; std::getline(lines, line);) {
    std::string servers;
    std::string tests;
    std::string reasons;
    std::istringstream fields(line);
    if (line.starts_with('#') || !std::getline(fields >> servers >> tests >> std::ws, reasons))
      continue;
    if (matches(servers, server != nullptr ? server : "") && matches(tests, test) &&
        matches(reasons, reason)) {
      return true;
    }
  }
  return false;
}

// Fails a test that skips, unless the file that CLEAVE_SKIPS names allows that.
class SkipCheck final : public testing::EmptyTestEventListener {
  void OnTestEnd(const testing::TestInfo& test) override {
    const char* list = std::getenv("CLEAVE_SKIPS");
    const testing::TestResult& result = *test.result();
    if (list == nullptr || !result.Skipped()) return;
    std::string reason;
    for (int at = 0; at < result.total_part_count() && reason.empty(); ++at) {
      if (result.GetTestPartResult(at).skipped()) reason = result.GetTestPartResult(at).message();
    }
    if (!lists_skip(list, fmt::format("{}.{}", test.test_suite_name(), test.name()), reason)) {
      ADD_FAILURE() << list << " does not allow this test to skip here for the reason: " << reason;
    }
  }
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
  // Listeners hear of a test's end in reverse order, so the others see this one's verdict.
  listeners.Append(new cleave::test::SkipCheck);
  return RUN_ALL_TESTS();
}
