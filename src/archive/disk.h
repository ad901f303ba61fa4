#pragma once

// File operations that say when they are durable. Each failure is feed::kUndeliverable.

#include <filesystem>
#include <string_view>

namespace cleave::archive {

using Path = std::filesystem::path;

class File {
 public:
  File(Path path, int flags);
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File();

  void write(std::string_view bytes);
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
void sync_folder(const Path& folder);
// Durable, with the folders above it.
void make_folder(const Path& folder);
// Durable once the target's folder is synced.
void move_file(const Path& from, const Path& to);
// Durable, and all or nothing.
void replace_file(const Path& file, std::string_view text);

}  // namespace cleave::archive
