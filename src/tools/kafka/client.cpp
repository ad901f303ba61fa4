#include "tools/kafka/client.h"

#include <syslog.h>

#include <array>

#include "tools/program/report.h"

namespace cleave::kafka {
namespace {

using Reason = std::array<char, 512>;

void log_kafka(const rd_kafka_t* /*client*/, int level, const char* /*facility*/,
               const char* text) {
  // Its warning that this setting is experimental is not the user's concern.
  if (std::string_view(text).find("enable.gapless.guarantee is experimental") !=
      std::string_view::npos)
    return;
  (level <= LOG_WARNING ? program::report_warning
                        : program::report_progress)(fmt::format("Kafka: {}", text));
}

// librdkafka logs these errors too, and retries by itself.
void ignore_error(rd_kafka_t* /*client*/, int /*code*/, const char* /*text*/, void* /*context*/) {}

// librdkafka takes a topic's setting with "topic." before its name too, which would get past every
// check of the names that must not be changed.
void refuse_second_spelling(const std::string& name, const std::string& value) {
  constexpr std::string_view kPrefix = "topic.";
  if (!name.starts_with(kPrefix)) return;
  const std::unique_ptr<rd_kafka_topic_conf_t, decltype(&rd_kafka_topic_conf_destroy)> trial(
      rd_kafka_topic_conf_new(), rd_kafka_topic_conf_destroy);
  Reason reason{};
  if (rd_kafka_topic_conf_set(trial.get(), name.c_str(), value.c_str(), reason.data(),
                              reason.size()) == RD_KAFKA_CONF_UNKNOWN) {
    return;
  }
  throw Error(sqlstate::kInvalidParameter, "cannot use the Kafka setting \"{}\"", name)
      .with_detail("Its name is \"{}\".", name.substr(kPrefix.size()));
}

}  // namespace

Handle<rd_kafka_conf_t> configuration(const Settings& settings) {
  Handle<rd_kafka_conf_t> made(rd_kafka_conf_new());
  rd_kafka_conf_set_log_cb(made.get(), log_kafka);
  rd_kafka_conf_set_error_cb(made.get(), ignore_error);
  for (const auto& [name, value] : settings) {
    refuse_second_spelling(name, value);
    Reason reason{};
    if (rd_kafka_conf_set(made.get(), name.c_str(), value.c_str(), reason.data(), reason.size()) !=
        RD_KAFKA_CONF_OK) {
      throw Error(sqlstate::kInvalidParameter, "cannot use the Kafka setting \"{}\"", name)
          .with_detail("{}", reason.data());
    }
  }
  return made;
}

Handle<rd_kafka_t> new_client(rd_kafka_type_t type, Handle<rd_kafka_conf_t> made) {
  Reason reason{};
  // A client that comes into being owns its configuration.
  rd_kafka_conf_t* given = made.release();
  Handle<rd_kafka_t> client(rd_kafka_new(type, given, reason.data(), reason.size()));
  if (client) return client;
  made.reset(given);
  throw Error(sqlstate::kInvalidParameter, "cannot use these Kafka settings")
      .with_detail("{}", reason.data());
}

bool is_refusal(rd_kafka_resp_err_t code) {
  return code == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED ||
         code == RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED ||
         code == RD_KAFKA_RESP_ERR_CLUSTER_AUTHORIZATION_FAILED ||
         code == RD_KAFKA_RESP_ERR_TOPIC_EXCEPTION;
}

void require(rd_kafka_resp_err_t code, std::string_view topic) {
  if (code == RD_KAFKA_RESP_ERR_NO_ERROR) return;
  const std::string subject = topic.empty() ? "Kafka" : fmt::format("topic \"{}\"", topic);
  if (!is_refusal(code)) {
    throw Error(sqlstate::kConnectionFailure, "{}: {}", subject, rd_kafka_err2str(code));
  }
  throw Error(sqlstate::kInsufficientPrivilege, "{} is refused: {}", subject,
              rd_kafka_err2str(code))
      .with_hint("Check its name, and what Kafka's ACLs allow this user.");
}

}  // namespace cleave::kafka
