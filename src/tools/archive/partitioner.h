#pragma once

#include <chrono>
#include <compare>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/base/ids.h"

namespace cleave::archive {

using Time = std::chrono::sys_seconds;
// A partition of a Kafka topic, or a node of a publication.
using PartitionId = Id<struct PartitionTag, std::int32_t>;
using Offset = std::int64_t;

inline Time now() {
  return std::chrono::floor<std::chrono::seconds>(std::chrono::system_clock::now());
}

// A partition of the output. The folders of a series are numbered in the order that they fill.
struct Folder {
  std::int32_t series = 0;
  std::int64_t number = 0;

  auto operator<=>(const Folder&) const = default;  // NOLINT(modernize-use-nullptr)
};

// How far a source partition is committed.
struct Progress {
  PartitionId partition;
  Offset next = 0;
  // Empty while nothing is known of it.
  std::optional<Time> time;
};

class Partitioner {
 public:
  virtual ~Partitioner() = default;

  // Up to which folder may we finalize? One for each series that has a limit; it stays open.
  virtual std::vector<Folder> limits(std::span<const Progress> partitions) const = 0;

  // Empty when the message lacks what it takes.
  virtual std::optional<Folder> folder_of(PartitionId partition, Offset offset,
                                          std::optional<Time> time) const = 0;
  // Below the topic's folder.
  virtual std::string path(Folder folder) const = 0;
  virtual std::optional<Folder> parse(const std::string& path) const = 0;
  // Where the folder above is finalized too, as a day is: the last folder in it.
  virtual std::optional<Folder> last_sibling(Folder /*folder*/) const { return std::nullopt; }
  // Whether the limits depend on the partitions' times.
  virtual bool goes_by_time() const { return false; }
  // Equal for partitioners that put every message in the same place.
  virtual std::string description() const = 0;
};

struct TimeLayout {
  bool hourly = false;
  std::chrono::seconds late{3600};
  std::string zone = "UTC";
};

// Throws for an unknown zone.
std::unique_ptr<Partitioner> time_partitioner(const TimeLayout& layout);
std::unique_ptr<Partitioner> offset_partitioner(Offset per_folder);

// A topic's folder: one path component, which Hive and Spark do not take for hidden.
std::string folder_name(std::string_view topic);

}  // namespace cleave::archive
