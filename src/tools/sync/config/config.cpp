#include "tools/sync/config/config.h"

#include <algorithm>
#include <limits>
#include <sstream>

#include "tools/feed/table_format.h"
#include "tools/program/report.h"
#include "tools/sync/config/keys.h"
#include "tools/sync/config/mappings.h"
#include "tools/sync/config/target_url.h"

namespace cleave::sync {
namespace {

constexpr int kMost = std::numeric_limits<int>::max();
// Loading each message once rests on these.
constexpr std::string_view kFixedKafkaSettings[] = {"auto.offset.reset",
                                                    "enable.auto.commit",
                                                    "enable.auto.offset.store",
                                                    "enable.partition.eof",
                                                    "group.id",
                                                    "group.protocol",
                                                    "isolation.level",
                                                    "partition.assignment.strategy"};

void notice(const Location& location, std::string_view text) {
  program::report_progress(location.error("{}", text).message());
}

std::string text_or(const std::optional<Property>& property, const std::string& fallback) {
  return property ? property->value : fallback;
}

// The position of the value among the choices. The first is the default.
std::size_t choice(const std::optional<Property>& property, const std::vector<std::string>& among) {
  if (!property || property->value.empty()) return 0;
  std::string listed;
  for (std::size_t at = 0; at < among.size(); ++at) {
    if (strcasecmp(among[at].c_str(), property->value.c_str()) == 0) return at;
    listed += (at == 0 ? "" : " or ") + among[at];
  }
  throw property->location.error("\"{}\" takes {}", property->key, listed);
}

std::vector<std::string> names_in(const std::string& list) {
  std::vector<std::string> names(1);
  for (const char letter : list) {
    if (letter == ',') names.emplace_back();
    if (letter != ',' && letter != ' ' && letter != '\t') names.back() += letter;
  }
  std::erase(names, "");
  return names;
}

// Unlike a source's, these names may have blanks within.
std::set<std::string> listed_in(const std::optional<Property>& property) {
  std::set<std::string> names;
  std::istringstream list(text_or(property, ""));
  for (std::string name; std::getline(list >> std::ws, name, ',');) {
    names.insert(name.substr(0, name.find_last_not_of(" \t") + 1));
  }
  return names;
}

void pass_through(Keys& keys, SourceConfig& source) {
  const std::string prefix = source.name + ".kafka.";
  for (const Property& each : keys.take_all(prefix)) {
    const std::string& key = each.key;
    const std::string& value = each.value;
    const Location& location = each.location;
    if (std::ranges::count(kFixedKafkaSettings, key) > 0) {
      throw location.error("the Kafka setting \"{}\" cannot be changed", key)
          .with_hint("Remove the line. The group is named by {}groupid.", prefix);
    }
    try {
      kafka::configuration({{key, value}});
    } catch (const Error& error) {
      if (keys.resembling(prefix + key)) throw keys.unknown({prefix + key, value, location});
      const bool quotes_value = !value.empty() && error.detail().find(value) != std::string::npos;
      throw location.error("cannot use \"{}{}\"", prefix, key)
          .with_detail("{}", quotes_value ? "librdkafka does not take its value." : error.detail());
    }
    source.kafka[key] = value;
  }
}

format::avro::RegistryOptions read_registry(Keys& keys, const std::string& prefix) {
  format::avro::RegistryOptions registry;
  for (const std::string& name : format::avro::registry_settings()) {
    const std::optional<Property> given = keys.take(prefix + name);
    try {
      if (given) registry.set(name, given->value);
    } catch (const Error& error) {
      throw given->location.blame(error);
    }
  }
  return registry;
}

// Also returns the key that holds its topic, or the start of its topics.
std::pair<SourceConfig, Property> read_source(Keys& keys, const std::string& name) {
  SourceConfig source;
  source.name = name;
  source.format = Format(choice(keys.require(name + ".type"), {"maxwell", "debezium"}));
  source.kafka["bootstrap.servers"] = keys.require(name + ".kafka.server").value;
  source.group = text_or(keys.take(name + ".kafka.groupid", name + ".kafka.group.id"), "bireme");
  source.truncates = Truncates(choice(keys.take(name + ".truncates"), {"safe", "apply", "skip"}));
  source.decoding.unavailable_value = text_or(keys.take(name + ".unavailable.value.placeholder"),
                                              source.decoding.unavailable_value);
  source.registry = read_registry(keys, name + ".schema.registry.");
  source.decoding.decimals = format::DecimalForm(
      choice(keys.take(name + ".decimal.handling.mode"), {"auto", "precise", "string"}));
  source.decoding.binaries = format::BinaryForm(
      choice(keys.take(name + ".binary.handling.mode"), {"auto", "base64", "hex"}));
  source.ignored_tables = listed_in(keys.take(name + ".ignored.tables"));
  source.ignored_fields = listed_in(keys.take(name + ".ignored.fields"));
  source.optional_columns = listed_in(keys.take(name + ".optional.columns"));
  source.session_timeout =
      Milliseconds{keys.number(name + ".kafka.session.timeout.ms", 10'000, 1, kMost)};
  source.kafka["client.id"] = "cleave-sync";
  const Property topics = source.format == Format::maxwell
                              ? keys.require(name + ".kafka.topic")
                              : keys.require(name + ".namespace", name + ".kafka.namespace");
  // Each type ignores the other's key.
  keys.take(name + ".kafka.topic");
  keys.take(name + ".namespace", name + ".kafka.namespace");
  pass_through(keys, source);
  return {source, topics};
}

void read_tuning(Keys& keys, Config& config) {
  config.batch_size = keys.number("merge.batch.size", 50'000, 1, kMost);
  config.merge_interval = Milliseconds{keys.number("merge.interval", 10'000, 0, kMost)};
  config.queue_size = keys.number("loader.task_queue.size", 2, 1, kMost);
  config.connections = keys.number("loader.conn_pool.size", 10, 1, 1000);
  for (const std::string pool : {"pipeline", "transform", "merge"}) {
    if (const std::optional<Property> size = keys.take(pool + ".thread_pool.size")) {
      notice(size->location, size->key + " has no effect; loader.conn_pool.size sets the threads");
    }
  }
}

void read_monitoring(Keys& keys, Config& config) {
  const std::optional<Property> reporter = keys.take("metrics.reporter");
  const std::chrono::seconds interval{
      keys.number("metrics.reporter.console.interval", 15, 1, kMost)};
  if (text_or(reporter, "console") == "console") config.report_interval = interval;
  if (reporter && reporter->value == "jmx") {
    notice(reporter->location, "there is no JMX; the state server has /metrics for Prometheus");
  }
  config.state_address = text_or(keys.take("state.server.addr"), "127.0.0.1");
  config.state_port = keys.number("state.server.port", 8080, 0, 65535);
}

// bireme lets the keys of a source stay when it is taken out of data_source.
void drop_unlisted_sources(Keys& keys, const std::filesystem::path& file,
                           const std::vector<std::string>& listed) {
  for (const Property& each : properties::read_properties(file)) {
    if (!each.key.ends_with(".type") || (each.value != "maxwell" && each.value != "debezium")) {
      continue;
    }
    const std::string name = each.key.substr(0, each.key.rfind('.'));
    if (listed.empty() || keys.take_all(name + ".").empty()) continue;
    notice(each.location, fmt::format("\"{}\" is not in data_source, and is not read", name));
  }
}

void add_mappings(Config& config, const std::vector<Property>& topics, const Location& named_at) {
  for (std::size_t at = 0; at < topics.size(); ++at) {
    SourceConfig& source = config.sources[at];
    source.mappings = read_mappings(source.name, named_at);
    if (feed::topic_name(topics[at].value) != topics[at].value) {
      throw topics[at].location.error(R"(a topic takes letters, digits, ".", "-" and "_")");
    }
    std::map<std::string, std::string> tables;
    for (Mapping& mapping : source.mappings) {
      mapping.topic = topics[at].value;
      if (source.format != Format::debezium) continue;
      mapping.topic = feed::topic_name(mapping.topic + "." + mapping.source_table);
      const auto [first, is_new] = tables.emplace(mapping.topic, mapping.source_table);
      if (is_new) continue;
      throw mapping.target.location
          .error(R"("{}" and "{}" have one topic, {})", first->second, mapping.source_table,
                 mapping.topic)
          .with_hint("Send one of them to another topic, and name that in its mapping.");
    }
  }
}

}  // namespace

Config read_config(const std::filesystem::path& file) {
  Keys keys(file);
  Config config;
  const Property url = keys.require("target.url");
  if (!url.value.empty()) config.target = parse_target_url(url);
  config.target_location = url.location;
  // As in JDBC, the URL's own parameters come first.
  if (const auto user = keys.take("target.user")) config.target.emplace("user", user->value);
  if (const auto word = keys.take("target.passwd")) config.target.emplace("password", word->value);
  config.offsets_schema = text_or(keys.take("target.state.schema"), "cleave_sync");
  config.dead_letters = choice(keys.take("unreadable.messages"), {"stop", "dead_letter"}) == 1;
  read_tuning(keys, config);
  read_monitoring(keys, config);

  const Property list = keys.require("data_source", "data.source");
  const std::vector<std::string> names = names_in(list.value);
  std::vector<Property> topics;
  for (const std::string& name : names) {
    if (std::ranges::count(names, name) > 1) throw list.location.error("\"{}\" comes twice", name);
    auto [source, topic] = read_source(keys, name);
    config.sources.push_back(std::move(source));
    topics.push_back(std::move(topic));
  }
  drop_unlisted_sources(keys, file, names);
  keys.finish();
  if (names.empty()) throw list.location.error("no source is named");
  add_mappings(config, topics, list.location);
  return config;
}

std::string describe(const Config& config) {
  std::string text = "target:";
  for (const std::string keyword : {"host", "port", "dbname", "user", "sslmode"}) {
    const auto found = config.target.find(keyword);
    if (found != config.target.end()) text += fmt::format(" {}={}", keyword, found->second);
  }
  text +=
      fmt::format("\nbatches: {} messages or {} ms, {} queued, {} connections\n", config.batch_size,
                  config.merge_interval.count(), config.queue_size, config.connections);
  text += fmt::format("unreadable messages: {}\nstate server: {} port {}\n",
                      config.dead_letters ? "dead_letter" : "stop", config.state_address,
                      config.state_port);
  for (const SourceConfig& source : config.sources) {
    text += fmt::format("source {}: {} at {}, group {}\n", source.name,
                        source.format == Format::maxwell ? "maxwell" : "debezium",
                        source.kafka.at("bootstrap.servers"), source.group);
    for (const Mapping& mapping : source.mappings) {
      text += fmt::format("  {} in topic {} -> {}\n", mapping.source_table, mapping.topic,
                          to_sql(mapping.target.exact).text());
    }
  }
  return text;
}

}  // namespace cleave::sync
