#include <unistd.h>

#include "tools/cli/commands.h"
#include "tools/cli/kafka_options.h"
#include "tools/cli/stream_options.h"
#include "tools/feed/avro_sink.h"
#include "tools/feed/kafka_sink.h"
#include "tools/feed/line_sink.h"
#include "tools/format/avro/registry.h"
#include "tools/program/stop.h"
#include "tools/properties/properties.h"
#include "tools/stream/follow.h"

namespace cleave::cli {
namespace {

void read_registry_file(format::avro::RegistryOptions& options, const std::string& path) {
  constexpr std::string_view kPrefix = "schema.registry.";
  for (const properties::Property& property : properties::read_properties(path)) {
    const std::string_view key = property.key;
    try {
      options.set(key.starts_with(kPrefix) ? key.substr(kPrefix.size()) : key, property.value);
    } catch (const Error& error) {
      throw property.location.blame(error);
    }
  }
}

// Without URLs if neither option is given.
format::avro::RegistryOptions registry_options(const Arguments& arguments) {
  format::avro::RegistryOptions options;
  const std::optional<std::string> path = arguments.text("--schema-registry-config");
  try {
    if (path) read_registry_file(options, *path);
    if (const auto url = arguments.text("--schema-registry")) options.set("url", *url);
  } catch (const Error& error) {
    throw Error(kWrongUsage, "{}", error.message()).with_hint("{}", error.hint());
  }
  if (path && options.urls.empty())
    throw Error(kWrongUsage, "--schema-registry-config needs a url, or --schema-registry");
  if (!options.urls.empty() && !arguments.has("--brokers"))
    throw Error(kWrongUsage, "Avro needs --brokers");
  return options;
}

std::unique_ptr<feed::Sink> sink_from(const Arguments& arguments, std::optional<Duration> patience,
                                      pq::Waiter& waiter) {
  const std::optional<std::string> brokers = arguments.text("--brokers");
  if (!brokers) {
    if (arguments.has("--kafka") || arguments.has("--kafka-config")) {
      throw Error(kWrongUsage, "Kafka settings need --brokers");
    }
    return std::make_unique<feed::LineSink>(STDOUT_FILENO, arguments.text("--position-file"));
  }
  if (arguments.has("--position-file")) {
    throw Error(kWrongUsage, "with --brokers, the position is kept in Kafka and not in a file");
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
  pq::Waiter& waiter = program::stoppable_waiter();
  stream::Source source = stream_source(arguments, "cleave_stream");
  source.chosen_topics = chosen_topics(arguments);
  stream::FollowOptions options = follow_options(arguments);
  options.start_over = arguments.has("--start-over");
  const format::avro::RegistryOptions registry = registry_options(arguments);
  try {
    std::unique_ptr<feed::Sink> sink = sink_from(arguments, options.patience, waiter);
    if (!registry.urls.empty()) {
      source.format.schemas = true;
      source.format.fixed_schemas = true;
      sink = std::make_unique<feed::AvroSink>(
          std::move(sink), format::avro::Registry(registry, {options.patience, &waiter}));
    }
    stream::follow(source, options, *sink, waiter);
  } catch (const program::Stopped&) {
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
       {"--start-over", "", "Begin anew if the slot is gone or has moved, instead of failing"},
       {"--drain", "", "Exit once everything now in the source is delivered"},
       {"--schemas", "", "Wrap each key and value as {schema, payload}"},
       {"--no-truncates", "", "Leave out truncate events"},
       {"--position-file", "FILE", "Where to note how far the output is (default: beside a file)"},
       {"--brokers", "ADDR", "Send to Kafka instead of standard output"},
       {"--topic-prefix", "TEXT", "Topics are PREFIX.SCHEMA.TABLE (default: cleave)"},
       {"--table-topic", "TABLE=TOPIC", "Another topic for SCHEMA.TABLE", Option::Count::repeated},
       {"--kafka", "NAME=VALUE", "A librdkafka setting", Option::Count::repeated},
       {"--kafka-config", "FILE", "librdkafka settings, NAME=VALUE on each line"},
       {"--schema-registry", "URL", "Write Avro, with the schemas in this registry"},
       {"--schema-registry-config", "FILE", "Its password and TLS files, NAME=VALUE on each line"},
       {"--give-up-after", "SECONDS",
        "Fail when a server is away so long (default: 0, never; 60 with --drain)"}},
      {"cleave stream --source 'host=db1 dbname=shop' --publication orders --snapshot "
       ">>orders.jsonl",
       "cleave stream --source postgresql://db1/shop --publication orders --brokers kafka1:9092"},
      run_stream};
}

}  // namespace cleave::cli
