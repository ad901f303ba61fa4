#include "tools/cli/stream_options.h"

#include "tools/stream/slots.h"

namespace cleave::cli {
namespace {

constexpr int kDrainPatienceSeconds = 60;
constexpr int kLongestPatienceSeconds = 1'000'000;
// Kafka allows 249 characters, and a schema and a table may take 63 each.
constexpr std::size_t kLongestTopic = 249;
constexpr std::size_t kLongestPrefix = 121;

}  // namespace

stream::Source stream_source(const Arguments& arguments, std::string_view slot_prefix) {
  const std::string publication = *arguments.text("--publication");
  stream::Source source{.address = arguments.address("--source"),
                        .publication = publication,
                        .slot = arguments.text("--slot").value_or(
                            stream::default_slot_name(publication, slot_prefix)),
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

std::vector<std::string> chosen_topics(const Arguments& arguments) {
  for (const std::string& choice : arguments.all("--table-topic")) {
    const std::string topic = choice.substr(choice.rfind('=') + 1);
    if (topic == choice || topic.empty() || topic.size() > kLongestTopic ||
        topic.starts_with('.') || feed::topic_name(topic) != topic) {
      throw Error(kWrongUsage,
                  "--table-topic takes SCHEMA.TABLE=TOPIC, and a topic has letters, digits, \".\", "
                  "\"-\" and \"_\"");
    }
  }
  return arguments.all("--table-topic");
}

stream::FollowOptions follow_options(const Arguments& arguments) {
  const bool drain = arguments.has("--drain");
  const int seconds = arguments.number("--give-up-after", 0, kLongestPatienceSeconds)
                          .value_or(drain ? kDrainPatienceSeconds : 0);
  stream::FollowOptions options{arguments.has("--snapshot"), drain, std::nullopt};
  if (seconds > 0) options.patience = std::chrono::seconds{seconds};
  return options;
}

}  // namespace cleave::cli
