#pragma once

// File operations that say when they are durable. Each failure is feed::kUndeliverable.

#include <filesystem>
#include <string_view>

namespace cleave::archive {

using Path = std::filesystem::path;

class File {
 public:
  // In TMPDIR, and gone once it is closed.
  struct Temporary {};

  File(Path path, int flags);
  explicit File(Temporary /*tag*/);
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File();

  void write(std::string_view bytes);
  // At least one byte, from a position before the end.
  std::size_t read(std::uint64_t position, char* into, std::size_t room) const;
  // Has the disk begin, so that sync() finds little left to do.
  void start_sync();
  void sync();
  // Holds until the file is closed or the process ends.
  bool try_lock();

 private:
  Path path_;
  int descriptor_;
};

bool is_there(const Path& path);
std::string contents_of(const Path& file);
void sync_folder(const Path& folder);
// Durable, with the folders above it.
void make_folder(const Path& folder);
// Durable once each folder above it is synced.
void make_folder_unsynced(const Path& folder);
// Durable once the target's folder is synced.
void move_file(const Path& from, const Path& to);
// Durable, and all or nothing.
void replace_file(const Path& file, std::string_view text);

}  // namespace cleave::archive
