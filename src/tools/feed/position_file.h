#pragma once

#include <filesystem>
#include <optional>

#include "tools/feed/sink.h"

namespace cleave::feed {

// The bookmark of a stream that writes lines.
class PositionFile {
 public:
  PositionFile(std::filesystem::path path, std::string stream)
      : path_(std::move(path)), stream_(std::move(stream)) {}

  // `has_lines` is whether the output has any now.
  std::optional<Bookmark> read(bool has_lines) const;
  // Returns once it is on disk.
  void write(Lsn position, bool has_lines) const;

 private:
  std::filesystem::path path_;
  std::string stream_;
};

}  // namespace cleave::feed
