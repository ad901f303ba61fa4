#include "tools/feed/position_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <cstring>
#include <fstream>

namespace cleave::feed {
namespace {

constexpr std::string_view kHeading = "cleave-position-1";

}  // namespace

std::optional<Bookmark> PositionFile::read(bool has_lines) const {
  std::error_code failure;
  const std::uintmax_t size = std::filesystem::file_size(path_, failure);
  if (size == 0 || failure == std::errc::no_such_file_or_directory) return std::nullopt;
  std::string heading;
  std::string stream;
  std::string position;
  bool had_lines = false;
  if (!(std::ifstream(path_) >> heading >> stream >> position >> had_lines) ||
      heading != kHeading) {
    throw Error(kUndeliverable, "cannot read {} as a position of format 1", path_.string())
        .with_hint("Check its permissions, or choose another with --position-file.");
  }
  return Bookmark{Lsn::parse(position), stream == stream_, had_lines && !has_lines};
}

// In place: it always has the same length, within one sector, so a crash leaves it whole.
void PositionFile::write(Lsn position, bool has_lines) const {
  const std::string text =
      fmt::format("{} {} {:17} {:d}\n", kHeading, stream_, position.text(), has_lines);
  const int file = open(path_.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
  const bool written = file >= 0 && ::write(file, text.data(), text.size()) == std::ssize(text) &&
                       fdatasync(file) == 0;
  const int failure = errno;
  if (file >= 0) close(file);
  if (written) return;
  throw Error(kUndeliverable, "cannot write {}: {}", path_.string(), std::strerror(failure))
      .with_hint("Choose another place for the stream's position with --position-file.");
}

}  // namespace cleave::feed
