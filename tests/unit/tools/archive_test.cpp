#include "tools/archive/archive.h"

#include <gmock/gmock.h>
#include <unistd.h>

#include <fstream>
#include <random>

#include "core/base/error.h"
#include "tools/archive/disk_store.h"
#include "tools/archive/message_time.h"
#include "tools/archive/stall_watch.h"

namespace cleave::archive {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;

// 2024-01-01, 00:00 UTC.
constexpr Time kNewYear{1'704'067'200s};

std::string path_at(const Partitioner& partitioner, Time time) {
  const std::optional<Folder> folder = partitioner.folder_of({}, 0, time);
  return folder ? partitioner.path(*folder) : "none";
}

std::vector<Progress> at(Time time) { return {{PartitionId{}, 0, time}}; }

TEST(ArchiveTime, IsReadFromEachKindOfMessage) {
  TimeReader reader;
  for (const char* message :
       {R"({"type":"insert","data":{"ts":5,"n":123456789012345678901234567890},"ts":1704067200})",
        R"({"type":"table-create","ts":1704067200999})",
        R"({"ts":1704067200000,"type":"database-drop"})",
        R"({"after":{"source":{"ts_ms":1}},"ts_ms":2,"source":{"ts_ms":1704067200001}})",
        R"({"schema":{"type":"struct"},"payload":{"source":{"db":"a","ts_ms":1704067200001}}})",
        "{\n\"source\" : \"web\",\r\n \"ts\" : 1704067200\n}\n"}) {
    EXPECT_EQ(reader.read(message), kNewYear) << message;
  }
  for (const char* message :
       {"", "7", "[]", "{}", R"({"ts":"x"})", R"({"ts":1e99})", R"({"ts":1)", R"({"payload":null})",
        R"({"source":{}})", "{\"ts\":1,\"a\":\"\n\"}"}) {
    EXPECT_EQ(reader.read(message), std::nullopt) << message;
  }
}

TEST(ArchiveTime, HasSecorsFieldAndUnits) {
  TimeReader reader;
  for (const char* field : {"timestamp", "ts"}) {
    for (const char* value :
         {"1704067200", "1704067200999", "1704067200999999", "1704067200.9 ", "1704067200999999999",
          "1.7040672e12", R"("1704067200")", R"("1704067200000.5")"}) {
      const std::string message =
          fmt::format(R"({{"payload":{{"a":1}},"{}": {},"b":2}})", field, value);
      EXPECT_EQ(reader.read(message), kNewYear) << message;
    }
    for (const char* value : {"null", "true", "-1", "[1]", R"({"a":1})", R"("nan")", R"("")"}) {
      const std::string message = fmt::format(R"({{"{}":{},"b":2}})", field, value);
      EXPECT_EQ(reader.read(message), std::nullopt) << message;
    }
  }
  for (const char* message :
       {R"({"timestamp":5,"ts":1704067200})", R"({"ts":{"a":[]},"timestamp":1704067200})",
        R"({"timestamp":5,"source":{"ts_ms":1704067200000}})",
        R"({"schema":{},"payload":{"timestamp":1704067200000}})",
        R"({"source":{"ts_sec":1704067200},"ts_ms":5})",
        R"({"payload":{"source":{"ts_usec":1704067200000001},"ts_ms":5}})",
        R"({"source":{"ts_sec":0,"snapshot":true},"op":"c","ts_ms":1704067200000})"}) {
    EXPECT_EQ(reader.read(message), kNewYear) << message;
  }
}

TEST(ArchiveTime, IsOnlyInTheFieldThatTheUserNames) {
  TimeReader reader("meta.at");
  EXPECT_EQ(reader.read(R"({"ts":5,"m":1,"meta":{"a":{},"at":"1704067200000"},"z":1})"), kNewYear);
  EXPECT_EQ(reader.read(R"({"meta":{"at":5},"meta.at":1704067200})"), kNewYear);
  EXPECT_EQ(reader.read(R"({"ts":5,"meta":7})"), std::nullopt);
}

TEST(ArchiveTime, MangledMessagesGetAProperFolderOrNone) {
  const std::array<std::string, 2> seeds{
      R"({"type":"table-alter","data":{"a":[1,{"b":"\u00e9\""}]},"ts":9223372036854775807})",
      R"({"schema":[{}],"payload":{"type":1,"source":{"a":{},"ts_ms":1704067200001},"op":"c"}})"};
  const std::string_view alphabet = "{}[]\",:\\-09e. \n\xff";
  const auto partitioner = time_partitioner({.hourly = true});
  std::mt19937 random(1);
  TimeReader reader;
  int placed = 0;
  for (int round = 0; round < 20'000; ++round) {
    std::string text = seeds.at(round % 2);
    for (unsigned edits = 1 + random() % 4; edits > 0; --edits) {
      text.replace(random() % text.size(), random() % 6, random() % 2,
                   alphabet[random() % alphabet.size()]);
    }
    if (const std::optional<Folder> folder = partitioner->folder_of({}, 0, reader.read(text))) {
      ASSERT_EQ(partitioner->parse(partitioner->path(*folder)), folder) << text;
      ++placed;
    }
  }
  EXPECT_GT(placed, 100);
}

TEST(ArchivePartitioner, NoLaterTimeFallsBeforeTheLimitInAnyZone) {
  std::mt19937 random(2);
  for (const char* zone : {"UTC", "Europe/Berlin", "Antarctica/Troll", "Pacific/Chatham"}) {
    const auto partitioner = time_partitioner({.hourly = true, .late = 0s, .zone = zone});
    for (int round = 0; round < 200; ++round) {
      // Around the nights in 2024 when these set their clocks back.
      const Time time =
          kNewYear + (round % 2 == 0 ? 299 * 24h + 22h : 96 * 24h + 11h) + random() % 18'000 * 1s;
      const Folder limit = partitioner->limits(at(time)).at(0);
      for (Time later = time; later < time + 4h; later += 7min) {
        ASSERT_LE(limit, *partitioner->folder_of({}, 0, later)) << zone;
      }
    }
  }
  const auto berlin = time_partitioner({.hourly = true, .zone = "Europe/Berlin"});
  EXPECT_EQ(path_at(*berlin, kNewYear + 300 * 24h), "dt=2024-10-27/hr=02");
  EXPECT_EQ(path_at(*berlin, kNewYear + 300 * 24h + 1h), "dt=2024-10-27/hr=02");
  EXPECT_THROW(time_partitioner({.zone = "Europe/Atlantis"}), Error);
}

TEST(ArchivePartitioner, TheLimitIsTheSlowestPartitionsAndNeverAhead) {
  const auto daily = time_partitioner({});
  std::vector<Progress> progress{{PartitionId{0}, 25, now() + 9000h}};
  EXPECT_LE(daily->limits(progress).at(0), *daily->folder_of({}, 0, now()));
  progress.push_back({PartitionId{1}, 9, kNewYear + 59min});
  EXPECT_EQ(daily->path(daily->limits(progress).at(0)), "dt=2023-12-31");
  EXPECT_THAT(offset_partitioner(10)->limits(progress), ElementsAre(Folder{0, 2}, Folder{1, 0}));
  EXPECT_EQ(offset_partitioner(10)->parse("part=3/offset=20"), (Folder{3, 2}));
  progress.push_back({PartitionId{2}, 0, std::nullopt});
  EXPECT_TRUE(daily->limits(progress).empty());
}

TEST(ArchiveTime, InTheFutureCountsAsNowUnlessTheBatchHasAnEarlierOne) {
  const Time began = now();
  PartitionClock clock;
  clock.note(began + 1h);
  clock.note(kNewYear);
  EXPECT_EQ(clock.advance(), kNewYear);
  clock.note(began + 1h);
  const std::optional<Time> time = clock.advance();
  EXPECT_GE(time, began);
  EXPECT_LE(time, now());
}

TEST(ArchiveTime, ThatStandsStillNamesItsPartitionOnce) {
  const auto named = [](const Partitioner& partitioner, std::optional<Time> time, auto step) {
    StallWatch watch(partitioner);
    std::vector<int> partitions;
    for (int commit = 0; commit < 10; ++commit) {
      if (time) *time += step;
      const std::vector<Progress> progress{{PartitionId{0}, 0, now()}, {PartitionId{1}, 0, time}};
      if (const auto stalled = watch.observe(progress)) partitions.push_back(stalled->value());
    }
    return partitions;
  };
  EXPECT_THAT(named(*time_partitioner({}), std::nullopt, 0s), ElementsAre(1));
  EXPECT_THAT(named(*time_partitioner({}), kNewYear, 0s), ElementsAre(1));
  EXPECT_THAT(named(*time_partitioner({}), kNewYear, 1s), ElementsAre());
  EXPECT_THAT(named(*offset_partitioner(10), std::nullopt, 0s), ElementsAre());
}

TEST(ArchivePartitioner, AnHourMayBeginWithinAMinuteOfUtc) {
  // 44 minutes and 30 seconds behind.
  const auto partitioner = time_partitioner({.hourly = true, .zone = "Africa/Monrovia"});
  EXPECT_EQ(path_at(*partitioner, Time{104min + 29s}), "dt=1970-01-01/hr=00");
  EXPECT_EQ(path_at(*partitioner, Time{104min + 30s}), "dt=1970-01-01/hr=01");
}

TEST(ArchivePartitioner, ATopicIsOneVisibleFolder) {
  EXPECT_EQ(folder_name("shop.order_lines-2"), "shop.order_lines-2");
  EXPECT_EQ(folder_name(".."), "%2E.");
  EXPECT_EQ(folder_name("_cleave/../%"), "%5Fcleave%2F..%2F%25");
}

class ArchiveFolder : public testing::Test {
 protected:
  ~ArchiveFolder() override { std::filesystem::remove_all(out); }

  void reopen() {
    archive.reset();
    archive.emplace(output, "topics/t", "Kafka");
  }
  bool add(Time time) { return archive->add({"t", {}, offset++, "m", time}); }

  std::string text_in(const std::string& folder) const {
    std::string text;
    for (const auto& entry : std::filesystem::directory_iterator(out / "t" / folder)) {
      std::ifstream file(entry.path());
      text.append(std::istreambuf_iterator<char>(file), {});
    }
    return text;
  }

  Path out = std::filesystem::temp_directory_path() / fmt::format("cleave-archive-{}", getpid());
  Output output{[this] { return disk_store(out); }, time_partitioner({.hourly = true, .late = 0s})};
  std::optional<Archive> archive{std::in_place, output, "topics/t", "Kafka"};
  Offset offset = 0;
};

TEST_F(ArchiveFolder, FinishesExactlyWhatIsBeforeTheLimitInOrder) {
  std::mt19937 random(3);
  std::set<Time> hours{kNewYear - 20 * 365 * 24h};
  while (hours.size() < 40) hours.insert(kNewYear + random() % 200 * 1h);
  for (const Time hour : hours) add(hour);
  archive->commit();
  reopen();

  std::vector<std::string> expected;
  for (auto hour = hours.begin(); hour != hours.end();) {
    const std::string path = "t/" + path_at(*output.partitioner, *hour);
    expected.push_back(path);
    const auto day = std::chrono::floor<std::chrono::days>(*hour);
    if (++hour == hours.end() || *hour >= day + 24h) expected.push_back(Path(path).parent_path());
  }
  for (Time limit = kNewYear; limit < kNewYear + 260h; limit += random() % 1200 * 1min) {
    archive->commit(at(limit));
    for (const Time hour : hours) {
      const Path path = out / "t" / path_at(*output.partitioner, hour);
      ASSERT_EQ(is_there(path / "_SUCCESS"), hour + 1h <= limit);
      ASSERT_EQ(is_there(path.parent_path() / "_SUCCESS"),
                std::chrono::floor<std::chrono::days>(hour) + 24h <= limit);
    }
    if (random() % 3 == 0) reopen();
  }
  EXPECT_THAT(archive->state().finished, testing::ElementsAreArray(expected));
}

TEST_F(ArchiveFolder, CommitsNothingWhenOneOfItsTopicsIsAnotherSources) {
  Ledger(disk_store(out), "other", "").claim({"u7"});
  for (; offset < 20; ++offset) {
    archive->add({fmt::format("u{}", offset), {}, offset, "m", kNewYear});
  }
  const auto refuses = testing::ThrowsMessage<Error>(testing::HasSubstr("another source"));
  EXPECT_THAT([&] { archive->commit(); }, refuses);
  EXPECT_THAT([&] { archive->close(); }, refuses);
  reopen();
  EXPECT_THAT(disk_store(out)->folders_in(""), ElementsAre("_cleave"));
}

TEST_F(ArchiveFolder, RefusesRecordsOfALaterFormat) {
  const Path owner = out / "_cleave/owners/u/_owner";
  Ledger ledger(disk_store(out), "other", "");
  ledger.claim({"u"});
  std::ofstream(owner) << "other\n";
  EXPECT_NO_THROW(ledger.claim({"u"}));
  std::ofstream(owner) << "other\ncleave archive owner 2\n";
  const auto names = [](const char* format) {
    return testing::Throws<Error>(testing::Property(&Error::detail, testing::HasSubstr(format)));
  };
  EXPECT_THAT([&] { ledger.claim({"u"}); }, names("owner 2"));
  std::ofstream(out / "_cleave/topics/t/_state") << "cleave archive state 3\n\nend\n";
  EXPECT_THAT([&] { reopen(); }, names("state 3"));
}

TEST_F(ArchiveFolder, OpensTheFirstFormatWithACommitUnderWay) {
  archive.reset();
  std::ofstream(out / "_cleave/topics/t/staging/_7") << "old\n";
  std::ofstream(out / "_cleave/topics/t/_state")
      << "cleave archive state 1\nhourly folders in UTC from Kafka\ncluster \"c\"\n"
         "position 0 5 0\ncount files 7\ntopic t\n"
         "move _7 t/dt=2024-01-01/hr=00/1_0_00000000000000000004\nend\n";
  reopen();
  reopen();
  EXPECT_EQ(text_in("dt=2024-01-01/hr=00"), "old\n");
  EXPECT_EQ(archive->state().cluster, "c");
  EXPECT_EQ(archive->state().positions.at({}).major, 5);
}

TEST_F(ArchiveFolder, RefusesAStateThatIsOlderThanItsFiles) {
  const Path state = out / "_cleave/topics/t/_state";
  add(kNewYear);
  archive->close();
  const std::string backup = contents_of(state);
  add(kNewYear);
  archive->commit(at(kNewYear + 5h));
  replace_file(state, backup);
  output.compression = Compression::zstd;
  reopen();
  --offset;
  EXPECT_THAT([&] { add(kNewYear); },
              testing::ThrowsMessage<Error>(testing::HasSubstr("more than its state")));
}

TEST_F(ArchiveFolder, SetsAsideWhatHasNoOpenFolder) {
  add(kNewYear);
  archive->commit(at(kNewYear + 24h));
  EXPECT_FALSE(add(kNewYear));
  EXPECT_FALSE(add(kNewYear + 5h));
  EXPECT_FALSE(add(Time::max()));
  archive->add({"t", {}, 10, "5%\r\n", std::nullopt});
  archive->add({"t", {}, 11, "key", std::nullopt, true});
  archive->add({"t", {}, 12, "{\n}", kNewYear + 24h});
  archive->commit();
  reopen();
  EXPECT_EQ(text_in("dt=2024-01-01/hr=00"), "m\n");
  EXPECT_EQ(text_in("_late/dt=2024-01-01/hr=05"), "m\n");
  EXPECT_EQ(text_in("_untimed"), "m\n");
  EXPECT_EQ(text_in("_encoded"), "5%25%0D%0A\n");
  EXPECT_EQ(text_in("_tombstones"), "key\n");
  EXPECT_EQ(text_in("dt=2024-01-02/hr=00"), "{ }\n");
  EXPECT_EQ(archive->state().counts["late"], 2);
}

TEST_F(ArchiveFolder, KeepsTheOrderOfLinesThatFillManyBuffers) {
  std::mt19937 random(5);
  std::array<std::string, 6> expected;
  for (; offset < 3000; ++offset) {
    const std::size_t hour = random() % (1 + offset / 500);
    const std::string text = fmt::format("{:<{}}", offset, offset == 777 ? 5'000'000 : 9000);
    archive->add({"t", {}, offset, text, kNewYear + 1h * static_cast<int>(hour)});
    expected.at(hour) += text + '\n';
  }
  archive->commit();
  for (std::size_t hour = 0; hour < expected.size(); ++hour) {
    EXPECT_TRUE(text_in(fmt::format("dt=2024-01-01/hr=0{}", hour)) == expected.at(hour)) << hour;
  }
}

TEST_F(ArchiveFolder, CommitsNothingAfterAWriteHasFailed) {
  const Path staged = out / "_cleave/topics/t/staging/_2";
  std::filesystem::create_symlink("absent/file", staged);
  add(kNewYear);
  add(kNewYear + 1h);
  archive->state().positions[{}].major = 2;
  const auto says_why = testing::ThrowsMessage<Error>(testing::HasSubstr("cannot open"));
  EXPECT_THAT([&] { archive->commit(); }, says_why);
  EXPECT_THAT([&] { archive->close(); }, says_why);
  reopen();
  EXPECT_TRUE(archive->state().positions.empty());
  EXPECT_FALSE(is_there(out / "t"));
}

TEST_F(ArchiveFolder, CompletesACommitThatFailedBetweenItsRenames) {
  for (const auto delay : {0h, 24h, 48h}) add(kNewYear + delay);
  make_folder(out / "t");
  std::filesystem::create_symlink("absent", out / "t/dt=2024-01-02");
  EXPECT_THROW(archive->commit(at(now())), Error);
  EXPECT_EQ(text_in("dt=2024-01-01/hr=00"), "m\n");
  EXPECT_FALSE(is_there(out / "t/dt=2024-01-01/hr=00/_SUCCESS"));
  std::filesystem::remove(out / "t/dt=2024-01-02");
  reopen();
  for (const char* folder : {"dt=2024-01-01/hr=00", "dt=2024-01-02/hr=00", "dt=2024-01-03/hr=00"}) {
    EXPECT_EQ(text_in(folder), "m\n");
  }
}

TEST_F(ArchiveFolder, RefusesOtherSettingsOtherSourcesAndDamagedState) {
  add(kNewYear);
  archive->close();
  archive.reset();
  EXPECT_THROW(Archive({output.open_store, time_partitioner({})}, "topics/t", "Kafka"), Error);
  EXPECT_THROW(Archive(output, "slots/s", "a server").add({"t", {}, 0, "m", kNewYear}), Error);
  const Path state = out / "_cleave/topics/t/_state";
  for (std::uintmax_t size = std::filesystem::file_size(state) - 1; size-- > 0;) {
    std::filesystem::resize_file(state, size);
    EXPECT_THROW(reopen(), Error) << size;
  }
}

}  // namespace
}  // namespace cleave::archive
