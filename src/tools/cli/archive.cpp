#include "tools/archive/bucket_store.h"
#include "tools/archive/disk_store.h"
#include "tools/archive/from_publication.h"
#include "tools/archive/from_topic.h"
#include "tools/archive/outages.h"
#include "tools/cli/commands.h"
#include "tools/cli/kafka_options.h"
#include "tools/cli/stream_options.h"
#include "tools/program/stop.h"

namespace cleave::cli {
namespace {

constexpr int kMost = 2'000'000'000;
constexpr std::size_t kLongestTopic = 249;

void refuse(const Arguments& arguments, std::initializer_list<const char*> names,
            std::string_view other) {
  for (const char* name : names) {
    if (arguments.has(name)) throw Error(kWrongUsage, "{} does not go with {}", name, other);
  }
}

std::unique_ptr<archive::Partitioner> partitioner_from(const Arguments& arguments) {
  if (const std::optional<int> offsets = arguments.number("--offsets-per-folder", 1, kMost)) {
    refuse(arguments, {"--hourly", "--late", "--time-zone"}, "--offsets-per-folder");
    return archive::offset_partitioner(*offsets);
  }
  archive::TimeLayout layout{.hourly = arguments.has("--hourly")};
  if (const auto late = arguments.number("--late", 0, kMost))
    layout.late = std::chrono::seconds{*late};
  layout.zone = arguments.text("--time-zone").value_or(layout.zone);
  try {
    return archive::time_partitioner(layout);
  } catch (const Error& error) {
    throw Error(kWrongUsage, "{}", error.message()).with_hint("{}", error.hint());
  }
}

archive::Compression compression_from(const Arguments& arguments) {
  const std::string name = arguments.text("--compress").value_or("none");
  if (name == "none") return archive::Compression::none;
  if (name == "gzip") return archive::Compression::gzip;
  if (name == "zstd") return archive::Compression::zstd;
  throw Error(kWrongUsage, "--compress takes gzip, zstd or none");
}

std::function<std::unique_ptr<archive::Store>()> store_from(const Arguments& arguments) {
  const std::string out = *arguments.text("--out");
  if (out.empty()) throw Error(kWrongUsage, "--out takes a folder, or s3://BUCKET/PREFIX");
  if (!archive::is_bucket_url(out)) {
    refuse(arguments, {"--s3-endpoint"}, "a folder as --out");
    return [out] { return archive::disk_store(out); };
  }
  try {
    return [address = archive::bucket_address(out, arguments.text("--s3-endpoint"))] {
      return archive::bucket_store(address);
    };
  } catch (const Error& error) {
    throw Error(kWrongUsage, "{}", error.message()).with_hint("{}", error.hint());
  }
}

archive::Output output_from(const Arguments& arguments) {
  archive::Output output{.open_store = store_from(arguments),
                         .partitioner = partitioner_from(arguments),
                         .compression = compression_from(arguments),
                         .on_finish = arguments.text("--on-finish")};
  if (output.on_finish == "") throw Error(kWrongUsage, "--on-finish takes a command");
  if (const auto seconds = arguments.number("--interval", 1, 86'400)) {
    output.interval = std::chrono::seconds{*seconds};
  }
  return output;
}

archive::TopicSource topic_from(const Arguments& arguments, const stream::FollowOptions& options) {
  const std::string brokers = arguments.text("--brokers").value_or("");
  if (brokers.empty() || !arguments.has("--topic")) {
    throw Error(kWrongUsage, "give --brokers and --topic, or --source and --publication");
  }
  refuse(arguments,
         {"--source", "--slot", "--snapshot", "--schemas", "--no-truncates", "--topic-prefix",
          "--table-topic", "--start-over"},
         "--topic");
  const std::string topic = *arguments.text("--topic");
  if (topic.empty() || topic == "." || topic == ".." || topic.size() > kLongestTopic ||
      feed::topic_name(topic) != topic) {
    throw Error(kWrongUsage, "Kafka cannot have a topic \"{}\"", topic)
        .with_hint(
            R"(A name has 1 to {} letters, digits, ".", "-" and "_", and is not "." or "..".)",
            kLongestTopic);
  }
  if (arguments.text("--time-field") == "") throw Error(kWrongUsage, "--time-field takes a name");
  return {.brokers = brokers,
          .topic = topic,
          .settings = kafka_settings(arguments),
          .skip_missing = arguments.has("--skip-missing"),
          .drain = options.drain,
          .patience = options.patience,
          .time_field = arguments.text("--time-field")};
}

void run_archive(const Arguments& arguments) {
  stream::FollowOptions options = follow_options(arguments);
  options.start_over = arguments.has("--start-over");
  const auto run = [&](const archive::Output& output, pq::Waiter& waiter) {
    if (arguments.has("--publication")) {
      refuse(
          arguments,
          {"--brokers", "--topic", "--kafka", "--kafka-config", "--skip-missing", "--time-field"},
          "--publication");
      stream::Source source = stream_source(arguments, "cleave_archive");
      source.chosen_topics = chosen_topics(arguments);
      archive::archive_publication(source, options, output, waiter);
    } else {
      archive::archive_topic(topic_from(arguments, options), output, waiter);
    }
  };
  try {
    archive::through_outages(output_from(arguments), options.patience, program::stoppable_waiter(),
                             run);
  } catch (const program::Stopped&) {
    if (options.drain) throw Error(sqlstate::kWrongState, "stopped before the source was drained");
  }
}

}  // namespace

Command archive_command() {
  return {
      "archive",
      "Write a Kafka topic or a publication to folders by time, for Hive and Spark",
      {{"--out", "DIR", "Files go to DIR/TOPIC/dt=YYYY-MM-DD; DIR may be s3://BUCKET/PREFIX",
        Option::Count::required},
       {"--s3-endpoint", "URL", "The S3 store (default: AWS_ENDPOINT_URL, or else Amazon's)"},
       {"--brokers", "ADDR", "The Kafka brokers"},
       {"--topic", "NAME", "The topic to store"},
       {"--source", "CONNINFO", "The coordinator, or a plain server (default: the PG* variables)"},
       {"--publication", "NAME", "The publication to store, instead of a topic"},
       {"--hourly", "", "Add a folder hr=HH for each hour"},
       {"--late", "SECONDS", "How long a folder stays open for late messages (default: 3600)"},
       {"--time-field", "NAME", "The field with a message's time; a.b for a nested one"},
       {"--time-zone", "NAME", "The zone of days and hours (default: UTC)"},
       {"--offsets-per-folder", "N", "Make folders by offset instead of time"},
       {"--compress", "KIND", "gzip, zstd or none (default: none)"},
       {"--interval", "SECONDS", "How often files are added (default: 10)"},
       {"--on-finish", "COMMAND", "Run for each finished folder, which is its last argument"},
       {"--drain", "", "Exit once everything now in the source is stored"},
       {"--give-up-after", "SECONDS",
        "Fail when a server is away so long (default: 0, never; 60 with --drain)"},
       {"--skip-missing", "", "Go on when Kafka no longer has the next offset"},
       {"--kafka", "NAME=VALUE", "A librdkafka setting", Option::Count::repeated},
       {"--kafka-config", "FILE", "librdkafka settings, NAME=VALUE on each line"},
       {"--slot", "NAME", "The replication slot (default: cleave_archive_PUBLICATION)"},
       {"--snapshot", "", "On the first run, begin with the rows that are there"},
       {"--start-over", "", "Begin anew if the slot is gone or has moved, instead of failing"},
       {"--table-topic", "TABLE=TOPIC", "Another topic for SCHEMA.TABLE", Option::Count::repeated},
       {"--schemas", "", "Wrap each event as {schema, payload}"},
       {"--no-truncates", "", "Leave out truncate events"},
       {"--topic-prefix", "TEXT", "A table's topic is PREFIX.SCHEMA.TABLE (default: cleave)"}},
      {"cleave archive --out /data/raw --brokers kafka1:9092 --topic orders --hourly",
       "cleave archive --out s3://logs/raw --brokers kafka1:9092 --topic orders",
       "cleave archive --out /data/raw --source postgresql://db1/shop --publication orders"},
      run_archive};
}

}  // namespace cleave::cli
