#include <unistd.h>

#include "cli/commands.h"
#include "cli/kafka_options.h"
#include "feed/kafka_sink.h"
#include "feed/line_sink.h"
#include "feed/stop.h"
#include "stream/follow.h"
#include "stream/slots.h"

namespace cleave::cli {
namespace {

constexpr int kDrainPatienceSeconds = 60;
constexpr int kLongestPatienceSeconds = 1'000'000;
// Kafka allows 249 characters, and a schema and a table may take 63 each.
constexpr std::size_t kLongestPrefix = 121;

stream::Source source_from(const Arguments& arguments) {
  const std::string publication = *arguments.text("--publication");
  stream::Source source{
      .address = arguments.address("--source"),
      .publication = publication,
      .slot = arguments.text("--slot").value_or(stream::default_slot_name(publication)),
      .format = {.prefix = arguments.text("--topic-prefix").value_or("cleave"),
                 .database = {},
                 .schemas = arguments.has("--schemas"),
                 .truncates = !arguments.has("--no-truncates")}};
  if (!stream::is_slot_name(source.slot)) {
    throw Error(kWrongUsage, "--slot takes 1 to 63 lower-case letters, digits and underscores");
  }
  const std::string& prefix = source.format.prefix;
  if (prefix.empty() || prefix.size() > kLongestPrefix || feed::topic_name(prefix) != prefix) {
    throw Error(kWrongUsage, "--topic-prefix takes 1 to {} letters, digits, \".\", \"-\" and \"_\"",
                kLongestPrefix);
  }
  return source;
}

stream::FollowOptions options_from(const Arguments& arguments) {
  const bool drain = arguments.has("--drain");
  const int seconds = arguments.number("--give-up-after", 0, kLongestPatienceSeconds)
                          .value_or(drain ? kDrainPatienceSeconds : 0);
  stream::FollowOptions options{arguments.has("--snapshot"), drain, std::nullopt};
  if (seconds > 0) options.patience = std::chrono::seconds{seconds};
  return options;
}

std::unique_ptr<feed::Sink> sink_from(const Arguments& arguments, std::optional<Duration> patience,
                                      pq::Waiter& waiter) {
  const std::optional<std::string> brokers = arguments.text("--brokers");
  if (!brokers) {
    if (arguments.has("--kafka") || arguments.has("--kafka-config")) {
      throw Error(kWrongUsage, "Kafka settings need --brokers");
    }
    return std::make_unique<feed::LineSink>(STDOUT_FILENO);
  }
  if (brokers->empty()) throw Error(kWrongUsage, "--brokers takes HOST:PORT[,HOST:PORT...]");
  try {
    auto sink =
        std::make_unique<feed::KafkaSink>(*brokers, kafka_settings(arguments), patience, waiter);
    sink->check_brokers();
    return sink;
  } catch (const Error& error) {
    if (error.state() != sqlstate::kInvalidParameter) throw;
    throw Error(kWrongUsage, "{}", error.message()).with_detail("{}", error.detail());
  }
}

void run_stream(const Arguments& arguments) {
  pq::Waiter& waiter = feed::stoppable_waiter();
  const stream::Source source = source_from(arguments);
  const stream::FollowOptions options = options_from(arguments);
  try {
    stream::follow(source, options, *sink_from(arguments, options.patience, waiter), waiter);
  } catch (const feed::Stopped&) {
    // A script takes the success of a drain to mean that it has everything.
    if (options.drain) throw Error(sqlstate::kWrongState, "stopped before the source was drained");
  }
}

}  // namespace

Command stream_command() {
  return {
      "stream",
      "Follow a publication on every node, as one stream of Debezium JSON",
      {{"--source", "CONNINFO", "The coordinator, or a plain server (default: the PG* variables)"},
       {"--publication", "NAME", "What to follow", Option::Count::required},
       {"--slot", "NAME", "The replication slot (default: cleave_stream_PUBLICATION)"},
       {"--snapshot", "", "On the first run, begin with the rows that are there"},
       {"--drain", "", "Exit once everything now in the source is delivered"},
       {"--schemas", "", "Wrap each key and value as {schema, payload}"},
       {"--no-truncates", "", "Leave out truncate events"},
       {"--brokers", "ADDR", "Send to Kafka instead of standard output"},
       {"--topic-prefix", "TEXT", "Topics are PREFIX.SCHEMA.TABLE (default: cleave)"},
       {"--kafka", "NAME=VALUE", "A librdkafka setting", Option::Count::repeated},
       {"--kafka-config", "FILE", "librdkafka settings, NAME=VALUE on each line"},
       {"--give-up-after", "SECONDS",
        "Fail when a server is away so long (default: 0, never; 60 with --drain)"}},
      {"cleave stream --source 'host=db1 dbname=shop' --publication orders --snapshot "
       ">>orders.jsonl",
       "cleave stream --source postgresql://db1/shop --publication orders --brokers kafka1:9092"},
      run_stream};
}

}  // namespace cleave::cli
