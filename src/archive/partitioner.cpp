#include "archive/partitioner.h"

#include <cinttypes>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <fstream>

#include "base/error.h"

namespace cleave::archive {
namespace {

namespace chrono = std::chrono;

constexpr int kHoursPerDay = 24;
constexpr Time kEndOfTime = chrono::sys_days{chrono::year{9999} / 12 / 31};

// The C library takes a zone that it does not know for UTC.
void use_zone(const std::string& zone) {
  const char* folder = std::getenv("TZDIR");
  const std::string file = fmt::format("{}/{}", folder ? folder : "/usr/share/zoneinfo", zone);
  std::string magic(4, ' ');
  std::ifstream(file).read(magic.data(), 4);
  if (magic != "TZif" || zone.find("..") != std::string::npos) {
    throw Error(sqlstate::kInvalidParameter, "there is no time zone \"{}\"", zone)
        .with_hint("Give a name such as Europe/Berlin, and see that tzdata is installed.");
  }
  setenv("TZ", (":" + file).c_str(), 1);
  tzset();
}

// Numbers folders by the wall clock, so an hour that daylight saving repeats has one folder.
class TimePartitioner final : public Partitioner {
 public:
  explicit TimePartitioner(TimeLayout layout)
      : layout_(std::move(layout)), utc_(layout_.zone == "UTC") {
    if (!utc_) use_zone(layout_.zone);
  }

  std::vector<Folder> limits(std::span<const Progress> partitions) const override {
    if (partitions.empty()) return {};
    Time earliest = now();
    for (const Progress& progress : partitions) {
      if (!progress.time) return {};
      earliest = std::min(earliest, *progress.time);
    }
    earliest -= layout_.late;
    // A clock that is about to be set back returns to a folder that it has left.
    Folder limit = at(earliest);
    for (chrono::minutes ahead{1}; ahead <= chrono::hours{3}; ++ahead) {
      limit = std::min(limit, at(earliest + ahead));
    }
    return {limit};
  }

  Folder previous(Folder folder) const override { return {0, folder.number - 1}; }

  std::optional<Folder> folder_of(PartitionId /*partition*/, Offset /*offset*/,
                                  std::optional<Time> time) const override {
    if (!time || *time < Time{} || *time >= kEndOfTime) return std::nullopt;
    return at(*time);
  }

  std::string path(Folder folder) const override {
    const chrono::sys_time<chrono::hours> start{
        chrono::hours{folder.number * (layout_.hourly ? 1 : kHoursPerDay)}};
    const chrono::sys_days day = chrono::floor<chrono::days>(start);
    const chrono::year_month_day date{day};
    std::string text = fmt::format("dt={:04}-{:02}-{:02}", int{date.year()}, unsigned{date.month()},
                                   unsigned{date.day()});
    if (layout_.hourly) text += fmt::format("/hr={:02}", (start - day).count());
    return text;
  }

  std::optional<Folder> parse(const std::string& text) const override {
    int year = 0;
    unsigned month = 0;
    unsigned day = 0;
    int hour = 0;
    std::sscanf(text.c_str(), "dt=%4d-%2u-%2u/hr=%2d", &year, &month, &day, &hour);
    const chrono::year_month_day date{chrono::year{year}, chrono::month{month}, chrono::day{day}};
    if (!date.ok()) return std::nullopt;
    const std::int64_t days = chrono::sys_days{date}.time_since_epoch().count();
    const Folder folder{0, layout_.hourly ? days * kHoursPerDay + hour : days};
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
  Folder at(Time time) const {
    chrono::seconds wall = time.time_since_epoch();
    if (!utc_) {
      const std::time_t seconds = wall.count();
      std::tm local{};
      localtime_r(&seconds, &local);
      wall += chrono::seconds{local.tm_gmtoff};
    }
    return {0, layout_.hourly ? chrono::floor<chrono::hours>(wall).count()
                              : chrono::floor<chrono::days>(wall).count()};
  }

  TimeLayout layout_;
  bool utc_;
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

  Folder previous(Folder folder) const override { return {folder.series, folder.number - 1}; }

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
