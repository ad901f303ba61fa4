#include "tools/archive/disk.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "tools/feed/sink.h"

namespace cleave::archive {
namespace {

[[noreturn]] void fail(std::string_view action, const Path& path) {
  const char* reason = std::strerror(errno);
  throw Error(feed::kUndeliverable, "cannot {} \"{}\": {}", action, path.string(), reason);
}

}  // namespace

File::File(Path path, int flags)
    : path_(std::move(path)), descriptor_(open(path_.c_str(), flags | O_CLOEXEC, 0666)) {
  if (descriptor_ < 0) fail("open", path_);
}

File::File(Temporary /*tag*/) : path_(std::filesystem::temp_directory_path()) {
  std::string name = path_ / "cleave-archive-XXXXXX";
  descriptor_ = mkostemp(name.data(), O_CLOEXEC);
  if (descriptor_ < 0) fail("make a file in", path_);
  unlink(name.c_str());
}

File::~File() { close(descriptor_); }

void File::write(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = ::write(descriptor_, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) fail("write", path_);
    if (written > 0) bytes.remove_prefix(written);
  }
}

std::size_t File::read(std::uint64_t position, char* into, std::size_t room) const {
  errno = EIO;
  const ssize_t size = pread(descriptor_, into, room, static_cast<off_t>(position));
  if (size <= 0) fail("read", path_);
  return size;
}

void File::start_sync() { sync_file_range(descriptor_, 0, 0, SYNC_FILE_RANGE_WRITE); }

void File::sync() {
  if (fsync(descriptor_) != 0) fail("sync", path_);
}

bool File::try_lock() {
  if (flock(descriptor_, LOCK_EX | LOCK_NB) == 0) return true;
  if (errno != EWOULDBLOCK) fail("lock", path_);
  return false;
}

bool is_there(const Path& path) {
  if (access(path.c_str(), F_OK) == 0) return true;
  if (errno != ENOENT) fail("look for", path);
  return false;
}

std::string contents_of(const Path& file) {
  const File input(file, O_RDONLY);
  std::string text(std::filesystem::file_size(file), '\0');
  for (std::size_t at = 0; at < text.size();) at += input.read(at, &text[at], text.size() - at);
  return text;
}

void sync_folder(const Path& folder) { File(folder, O_RDONLY | O_DIRECTORY).sync(); }

void make_folder(const Path& folder) {
  if (is_there(folder)) return;
  make_folder(folder.parent_path());
  if (mkdir(folder.c_str(), 0777) != 0 && errno != EEXIST) fail("make", folder);
  sync_folder(folder.parent_path());
}

void make_folder_unsynced(const Path& folder) {
  if (is_there(folder)) return;
  make_folder_unsynced(folder.parent_path());
  if (mkdir(folder.c_str(), 0777) != 0 && errno != EEXIST) fail("make", folder);
}

void move_file(const Path& from, const Path& to) {
  if (rename(from.c_str(), to.c_str()) != 0) fail("move a file to", to);
}

void replace_file(const Path& file, std::string_view text) {
  const Path draft = file.string() + ".new";
  File output(draft, O_WRONLY | O_CREAT | O_TRUNC);
  output.write(text);
  output.sync();
  move_file(draft, file);
  sync_folder(file.parent_path());
}

}  // namespace cleave::archive
