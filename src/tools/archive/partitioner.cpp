#include "tools/archive/partitioner.h"

#include <cctz/time_zone.h>

#include <cinttypes>
#include <cstdio>

#include "core/base/error.h"

namespace cleave::archive {
namespace {

namespace chrono = std::chrono;

constexpr int kHoursPerDay = 24;
constexpr Time kEndOfTime = chrono::sys_days{chrono::year{9999} / 12 / 31};

constexpr cctz::civil_day kFirstDay{1970, 1, 1};
constexpr cctz::civil_hour kFirstHour{kFirstDay};

cctz::time_zone zone_named(const std::string& name) {
  if (cctz::time_zone zone; cctz::load_time_zone(name, &zone)) return zone;
  throw Error(sqlstate::kInvalidParameter, "there is no time zone \"{}\"", name)
      .with_hint("Give a name such as Europe/Berlin, and see that tzdata is installed.");
}

// Numbers folders by the wall clock, so an hour that daylight saving repeats has one folder.
class TimePartitioner final : public Partitioner {
 public:
  explicit TimePartitioner(TimeLayout layout)
      : layout_(std::move(layout)), zone_(zone_named(layout_.zone)) {}

  std::vector<Folder> limits(std::span<const Progress> partitions) const override {
    if (partitions.empty()) return {};
    Time earliest = now();
    for (const Progress& progress : partitions) {
      if (!progress.time) return {};
      earliest = std::min(earliest, *progress.time);
    }
    earliest -= layout_.late;
    // A clock that is about to be set back returns to a folder that it has left.
    Folder limit = at(earliest, zone_);
    for (chrono::minutes ahead{1}; ahead <= chrono::hours{3}; ++ahead) {
      limit = std::min(limit, at(earliest + ahead, zone_));
    }
    return {limit};
  }

  std::optional<Folder> folder_of(PartitionId /*partition*/, Offset /*offset*/,
                                  std::optional<Time> time) const override {
    if (!time || *time < Time{} || *time >= kEndOfTime) return std::nullopt;
    const Time minute = chrono::floor<chrono::minutes>(*time);
    if (minute == last_minute_) return last_folder_;
    const Folder folder = at(minute, zone_);
    // Until 1972, a zone could be off by part of a minute.
    if (folder != at(minute + chrono::seconds{59}, zone_)) return at(*time, zone_);
    last_minute_ = minute;
    return last_folder_ = folder;
  }

  std::string path(Folder folder) const override {
    const cctz::civil_hour start = kFirstHour + folder.number * (layout_.hourly ? 1 : kHoursPerDay);
    return cctz::format(pattern(), cctz::convert(start, cctz::utc_time_zone()),
                        cctz::utc_time_zone());
  }

  std::optional<Folder> parse(const std::string& text) const override {
    Time start;
    if (!cctz::parse(pattern(), text, cctz::utc_time_zone(), &start)) return std::nullopt;
    const Folder folder = at(start, cctz::utc_time_zone());
    return path(folder) == text ? std::optional{folder} : std::nullopt;
  }

  std::optional<Folder> last_sibling(Folder folder) const override {
    if (!layout_.hourly) return std::nullopt;
    const chrono::hours day = chrono::floor<chrono::days>(chrono::hours{folder.number});
    return Folder{0, day.count() + kHoursPerDay - 1};
  }

  bool goes_by_time() const override { return true; }

  std::string description() const override {
    return fmt::format("{} folders in {}", layout_.hourly ? "hourly" : "daily", layout_.zone);
  }

 private:
  const char* pattern() const { return layout_.hourly ? "dt=%E4Y-%m-%d/hr=%H" : "dt=%E4Y-%m-%d"; }

  Folder at(Time time, const cctz::time_zone& zone) const {
    const cctz::civil_second wall = cctz::convert(time, zone);
    return {0, layout_.hourly ? cctz::civil_hour(wall) - kFirstHour
                              : cctz::civil_day(wall) - kFirstDay};
  }

  TimeLayout layout_;
  cctz::time_zone zone_;
  // Messages in a row tend to be of one minute.
  mutable std::optional<Time> last_minute_;
  mutable Folder last_folder_;
};

// Each partition is a series of its own, or an idle one would keep every folder open.
class OffsetPartitioner final : public Partitioner {
 public:
  explicit OffsetPartitioner(Offset per_folder) : per_folder_(per_folder) {}

  std::vector<Folder> limits(std::span<const Progress> partitions) const override {
    std::vector<Folder> limits;
    for (const Progress& progress : partitions) {
      limits.push_back({progress.partition.value(), progress.next / per_folder_});
    }
    return limits;
  }

  std::optional<Folder> folder_of(PartitionId partition, Offset offset,
                                  std::optional<Time> /*time*/) const override {
    return Folder{partition.value(), offset / per_folder_};
  }

  std::string path(Folder folder) const override {
    return fmt::format("part={}/offset={}", folder.series, folder.number * per_folder_);
  }

  std::optional<Folder> parse(const std::string& text) const override {
    Folder folder;
    std::sscanf(text.c_str(), "part=%9" SCNd32 "/offset=%18" SCNd64, &folder.series,
                &folder.number);
    folder.number /= per_folder_;
    return path(folder) == text ? std::optional{folder} : std::nullopt;
  }

  std::string description() const override {
    return fmt::format("folders of {} offsets", per_folder_);
  }

 private:
  Offset per_folder_;
};

}  // namespace

std::unique_ptr<Partitioner> time_partitioner(const TimeLayout& layout) {
  return std::make_unique<TimePartitioner>(layout);
}

std::unique_ptr<Partitioner> offset_partitioner(Offset per_folder) {
  return std::make_unique<OffsetPartitioner>(per_folder);
}

std::string folder_name(std::string_view topic) {
  std::string name;
  for (const unsigned char byte : topic) {
    const bool plain = (byte < 0x80 && std::isalnum(byte) != 0) || byte == '-' ||
                       (!name.empty() && (byte == '.' || byte == '_'));
    name += plain ? std::string(1, static_cast<char>(byte)) : fmt::format("%{:02X}", byte);
  }
  return name.empty() ? "%" : name;
}

}  // namespace cleave::archive
