// cleave archive against kcat to a file, and its memory at ten times the backlog.

#include <utility>

#include "bench/cost.h"
#include "bench/scenarios.h"
#include "support/mock_kafka.h"
#include "support/process.h"
#include "support/sandbox.h"

namespace cleave::test {
namespace {

namespace fs = std::filesystem;

// The mock keeps about 5 MB of a partition, so a larger backlog takes more of them.
constexpr int kMessagesPerPartition = 12'000;
constexpr int kUsualPartitions = 24;
constexpr int kPairs = 3;

// Maxwell messages of about 300 bytes, over six hours. Returns their size as lines.
std::uintmax_t fill(MockKafka& kafka, const std::string& topic, int partitions) {
  kafka.create_topic(topic, partitions);
  std::uintmax_t bytes = 0;
  std::vector<KafkaMessage> messages;
  for (int partition = 0; partition < partitions; ++partition) {
    for (int id = 0; id < kMessagesPerPartition; ++id) {
      const std::string text = fmt::format(
          R"({{"database":"shop","table":"orders","type":"insert","ts":{},"xid":{},"commit":true,"data":{{"id":{},"tenant_id":{},"amount":12.50,"note":"{:x<150}"}}}})",
          1'704'067'200 + id * 6 * 3600 / kMessagesPerPartition, id, id, partition, "");
      bytes += text.size() + 1;
      messages.push_back({.value = text, .partition = partition});
    }
    if ((partition + 1) % kUsualPartitions == 0) kafka.produce(topic, std::exchange(messages, {}));
  }
  return bytes;
}

// The command writes to `out`, or to standard output.
Cost cost_of_storing(const Command& command, const fs::path& out, std::uintmax_t expected) {
  fs::create_directory(out);
  const Cost cost = cost_of_running(command, out / "lines");
  std::uintmax_t bytes = 0;
  for (const auto& entry : fs::recursive_directory_iterator(out)) {
    const bool hidden = entry.path().filename().string().starts_with('_');
    if (entry.is_regular_file() && !hidden) bytes += entry.file_size();
  }
  fs::remove_all(out);
  if (bytes != expected) {
    throw Error(sqlstate::kDataCorrupted, "{} stored {} of {} bytes", command.front(), bytes,
                expected);
  }
  return cost;
}

}  // namespace

std::vector<Figure> archive(const Server& /*server*/, const LoadOptions& /*load*/) {
  MockKafka kafka;
  const fs::path out = new_folder() / "out";
  const auto ours = [&](const std::string& topic, std::uintmax_t bytes) {
    return cost_of_storing({"cleave", "archive", "--out", out, "--brokers", kafka.brokers(),
                            "--topic", topic, "--hourly", "--drain"},
                           out, bytes);
  };
  const std::uintmax_t bytes = fill(kafka, "usual", kUsualPartitions);
  // With its defaults kcat would spend most of its time in librdkafka's pauses.
  const Command kcat{"kcat", "-C",
                     "-e",   "-q",
                     "-b",   kafka.brokers(),
                     "-t",   "usual",
                     "-X",   "fetch.wait.max.ms=5",
                     "-X",   "queued.min.messages=1000000",
                     "-X",   "queued.max.messages.kbytes=1000000"};
  Cost usual{};
  const Pair seconds = middle_pair(
      kPairs, [&] { return (usual = ours("usual", bytes)).seconds; },
      [&] { return cost_of_storing(kcat, out, bytes).seconds; });
  const Cost large = ours("large", fill(kafka, "large", 10 * kUsualPartitions));
  return {{"cleave archive", "s", seconds.ours, "kcat to a file", seconds.theirs, at_most_times(2)},
          {"cleave archive peak memory, ten times the backlog", "MB", large.megabytes,
           "the usual backlog", usual.megabytes, Target{.limit = 512}}};
}

}  // namespace cleave::test
