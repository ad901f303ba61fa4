#include "tools/copier/progress.h"

#include <unistd.h>

#include <cstdio>

#include "tools/program/report.h"

namespace cleave::copier {
namespace {

constexpr int kBarWidth = 20;

}  // namespace

Progress::Progress(const Task& task)
    : task_(task),
      terminal_(isatty(STDERR_FILENO) != 0),
      ticker_(Milliseconds{terminal_ ? 200 : 2000}) {}

Progress::~Progress() { erase_bar(); }

void Progress::erase_bar() const {
  if (terminal_) std::fputs("\033[K", stderr);
}

// A chunk's rows are an estimate until it is finished.
Progress::Count Progress::count(Session& target) const {
  const Row row = target.row(
      sql("SELECT coalesce(sum(rows) FILTER (WHERE state = 'finished'), 0), coalesce(sum(rows), 0),"
          " coalesce(avg((state = 'finished')::int), 0) FROM cleave_copy.chunk WHERE task_id = {}",
          task_.id));
  return {row.get<std::int64_t>(0), row.get<std::int64_t>(1), row.get<double>(2)};
}

void Progress::show(Session& target) {
  if (!ticker_.due()) return;
  const Count now = count(target);
  if (!first_ || now.rows < first_->rows) {
    first_ = now;
    began_ = Clock::now();
  }
  std::string text = fmt::format("{:.0f}%, {} rows", 100 * now.share, now.rows);
  if (now.total_rows > now.rows) text += fmt::format(" of about {}", now.total_rows);
  if (now.share >= 1) {
    text += ", building indexes";
  } else if (now.share > first_->share) {
    const double seconds = std::chrono::duration<double>(Clock::now() - began_).count();
    const auto left =
        static_cast<std::int64_t>(seconds * (1 - now.share) / (now.share - first_->share));
    text +=
        fmt::format(", {:.0f}/s, {}:{:02} left",
                    static_cast<double>(now.rows - first_->rows) / seconds, left / 60, left % 60);
  }
  if (!terminal_) return program::report_progress(text);
  const std::string bar(static_cast<std::size_t>(now.share * kBarWidth), '#');
  std::fputs(fmt::format("[{:<{}}] {}\033[K\r", bar, kBarWidth, text).c_str(), stderr);
}

void Progress::show_end(Session& target) {
  erase_bar();
  program::report_progress(
      fmt::format(R"(task "{}" is copied: {} rows)", task_.name, count(target).rows));
}

}  // namespace cleave::copier
