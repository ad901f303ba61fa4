#include "tools/feed/line_sink.h"

#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <cstdlib>
#include <cstring>
#include <fstream>

#include "core/base/error.h"
#include "tools/program/report.h"

namespace cleave::feed {
namespace {

constexpr std::size_t kBufferLimit = 1U << 20U;

[[noreturn]] void fail_to_write() {
  throw Error(kUndeliverable, "cannot write the output: {}", std::strerror(errno));
}

struct stat status_of(int descriptor) {
  struct stat status {};
  if (fstat(descriptor, &status) != 0) fail_to_write();
  return status;
}

std::string read_at(std::ifstream& file, off_t start, off_t end) {
  std::string text(end - start, '\0');
  file.seekg(start).read(text.data(), std::ssize(text));
  return text;
}

off_t start_of_last_line(std::ifstream& file, off_t size) {
  for (off_t end = size; end > 0;) {
    const off_t start = std::max<off_t>(0, end - BUFSIZ);
    const std::size_t newline = read_at(file, start, end).rfind('\n');
    if (newline != std::string::npos) return start + static_cast<off_t>(newline) + 1;
    end = start;
  }
  return 0;
}

// A pipe takes up to PIPE_BUF bytes whole and without blocking, so a kill tears no shorter line.
std::string_view piece_for_pipe(std::string_view lines) {
  const std::string_view most = lines.substr(0, PIPE_BUF);
  const std::size_t newline = most.rfind('\n');
  return newline == std::string_view::npos ? most : most.substr(0, newline + 1);
}

// For the positions of outputs that have no folder. The last is for a user without a home.
std::optional<std::filesystem::path> state_folder(bool make) {
  const auto below = [](const char* variable, const char* rest) {
    const char* base = std::getenv(variable);  // NOLINT(concurrency-mt-unsafe)
    return base != nullptr && *base == '/' ? fmt::format("{}/{}", base, rest) : "";
  };
  for (const std::string& folder :
       {below("XDG_STATE_HOME", "cleave"), below("HOME", ".local/state/cleave"),
        fmt::format("/var/tmp/cleave-{}", geteuid())}) {
    if (std::error_code ignored; make) {
      std::filesystem::create_directories(std::filesystem::path(folder).parent_path(), ignored);
      mkdir(folder.c_str(), S_IRWXU);
    }
    struct stat status {};
    if (lstat(folder.c_str(), &status) == 0 && S_ISDIR(status.st_mode) &&
        status.st_uid == geteuid() && access(folder.c_str(), W_OK) == 0) {
      return folder;
    }
  }
  return std::nullopt;
}

}  // namespace

LineSink::LineSink(int descriptor, std::optional<std::filesystem::path> position_file)
    : descriptor_(descriptor),
      is_file_(S_ISREG(status_of(descriptor).st_mode)),
      position_path_(std::move(position_file)) {
  if (is_file_) mend_last_line();
}

std::optional<Bookmark> LineSink::recall(const StreamName& stream) {
  if (!position_path_ && is_file_ && status_of(descriptor_).st_nlink > 0) {
    const auto output = std::filesystem::read_symlink(fmt::format("/proc/self/fd/{}", descriptor_));
    const auto beside =
        output.parent_path() / fmt::format(".{}.{}", output.filename().string(), stream.slot);
    if (access(beside.c_str(), F_OK) == 0 || access(output.parent_path().c_str(), W_OK) == 0)
      position_path_ = beside;
  }
  const std::optional<std::filesystem::path> folder = state_folder(/*make=*/!position_path_);
  const std::string name = fmt::format("{}.{}", stream.slot, stream.place);
  if (!position_path_ && !folder) {
    throw Error(kUndeliverable, "there is no place to note how far the output is")
        .with_hint("Pass --position-file, or set XDG_STATE_HOME to a folder that lasts.");
  }
  if (!position_path_) {
    position_path_ = *folder / name;
  } else if (folder && access((*folder / name).c_str(), W_OK) == 0) {
    position_of_pipes_.emplace(*folder / name, stream.id);
  }
  return position_file_.emplace(*position_path_, stream.id).read(has_lines());
}

Lsn LineSink::remember(Lsn position, bool at_once) {
  if (position != remembered_ && (at_once || bookmark_.due())) {
    position_file_->write(position, has_lines());
    if (position_of_pipes_) position_of_pipes_->write(position, /*has_lines=*/false);
    remembered_ = position;
  }
  return remembered_;
}

bool LineSink::has_lines() const { return !is_file_ || status_of(descriptor_).st_size > 0; }

// A torn line was never confirmed, so it comes again. Text that is not an event is only ended.
void LineSink::mend_last_line() {
  constexpr std::string_view kPlain = R"({"before":)";
  constexpr std::string_view kWithSchema = R"({"schema":)";
  const off_t size = status_of(descriptor_).st_size;
  // The descriptor itself is usually open for writing only.
  std::ifstream file(fmt::format("/proc/self/fd/{}", descriptor_), std::ios::binary);
  const off_t start = start_of_last_line(file, size);
  if (start == size) return;
  const std::string head = read_at(file, start, std::min(size, start + std::ssize(kPlain)));
  if (!file) return;
  const bool ours = kPlain.starts_with(head) || kWithSchema.starts_with(head);
  if (ours && ftruncate(descriptor_, start) == 0) {
    lseek(descriptor_, 0, SEEK_END);
    program::report_warning("removed an unfinished line from the end of the output");
  } else if (::write(descriptor_, "\n", 1) != 1) {
    fail_to_write();
  }
}

void LineSink::write(const Record& record) {
  buffer_ += record.value;
  buffer_ += '\n';
  ++written_;
}

void LineSink::send() {
  std::string_view rest = buffer_;
  while (!rest.empty() && takes_more()) {
    const std::string_view piece = is_file_ ? rest : piece_for_pipe(rest);
    const ssize_t taken = ::write(descriptor_, piece.data(), piece.size());
    if (taken < 0 && (errno == EAGAIN || errno == EINTR)) break;
    if (taken < 0) fail_to_write();
    sent_ += std::ranges::count(rest.substr(0, taken), '\n');
    rest.remove_prefix(taken);
  }
  buffer_.erase(0, buffer_.size() - rest.size());
  if (sent_ == delivered_ || (is_file_ && !sync_.due())) return;
  if (is_file_ && fdatasync(descriptor_) != 0 && errno != EINVAL) fail_to_write();
  delivered_ = sent_;
}

bool LineSink::takes_more() const {
  pollfd output{.fd = descriptor_, .events = POLLOUT, .revents = 0};
  return poll(&output, 1, 0) > 0;
}

bool LineSink::full() const { return buffer_.size() >= kBufferLimit; }

std::optional<pq::Watch> LineSink::watch() const {
  if (buffer_.empty()) return std::nullopt;
  return pq::Watch{descriptor_, /*for_writing=*/true};
}

}  // namespace cleave::feed
