#include "support/kafka_broker.h"

#include <fmt/core.h>

#include <csignal>
#include <sstream>
#include <stdexcept>

#include "support/free_port.h"
#include "support/sandbox.h"
#include "support/server.h"
#include "support/wait.h"

namespace cleave::test {
namespace {

constexpr int kTimeoutMs = 60'000;

constexpr const char* kProperties = R"(
process.roles = broker,controller
node.id = 1
log.dirs = {data}
listeners = OPEN://127.0.0.1:{port},LOGIN://127.0.0.1:{sasl_port},RAFT://127.0.0.1:{raft_port}
listener.security.protocol.map = OPEN:PLAINTEXT,LOGIN:SASL_PLAINTEXT,RAFT:PLAINTEXT
inter.broker.listener.name = OPEN
controller.listener.names = RAFT
controller.quorum.voters = 1@127.0.0.1:{raft_port}

sasl.enabled.mechanisms = PLAIN,SCRAM-SHA-256,SCRAM-SHA-512
listener.name.login.plain.sasl.jaas.config = {modules}.plain.PlainLoginModule required \
  user_{user}="{password}";
listener.name.login.scram-sha-256.sasl.jaas.config = {modules}.scram.ScramLoginModule required;
listener.name.login.scram-sha-512.sasl.jaas.config = {modules}.scram.ScramLoginModule required;
authorizer.class.name = org.apache.kafka.metadata.authorizer.StandardAuthorizer
allow.everyone.if.no.acl.found = true
super.users = User:ANONYMOUS

# One small broker.
offsets.topic.replication.factor = 1
offsets.topic.num.partitions = 1
transaction.state.log.replication.factor = 1
transaction.state.log.min.isr = 1
transaction.state.log.num.partitions = 1
log.cleaner.dedupe.buffer.size = 2097152
log.index.size.max.bytes = 65536

# What would take seconds or minutes.
group.initial.rebalance.delay.ms = 0
log.initial.task.delay.ms = 0
log.retention.check.interval.ms = 300
log.cleaner.backoff.ms = 200
broker.heartbeat.interval.ms = 500
)";

void require_success(rd_kafka_error_t* error) {
  const std::unique_ptr<rd_kafka_error_t, decltype(&rd_kafka_error_destroy)> owned(
      error, rd_kafka_error_destroy);
  if (owned) throw std::runtime_error(rd_kafka_error_string(error));
}

kafka::Handle<rd_kafka_t> client_of(const KafkaBroker& broker, kafka::Settings settings) {
  settings.insert({{"bootstrap.servers", broker.brokers()},
                   {"log_level", "0"},
                   {"retry.backoff.ms", "20"},
                   {"reconnect.backoff.max.ms", "200"}});
  return kafka::new_client(RD_KAFKA_PRODUCER, kafka::configuration(settings));
}

// Sends one of the administrator's requests. Its effect shows whether each part succeeded.
template <class Request>
void administer(rd_kafka_t* client, Request* request, void (*destroy)(Request*),
                void (*send)(rd_kafka_t*, Request**, std::size_t, const rd_kafka_AdminOptions_t*,
                             rd_kafka_queue_t*)) {
  const kafka::Handle<rd_kafka_queue_t> answers(rd_kafka_queue_new(client));
  send(client, &request, 1, nullptr, answers.get());
  destroy(request);
  rd_kafka_event_t* answer = rd_kafka_queue_poll(answers.get(), -1);
  const rd_kafka_resp_err_t code = rd_kafka_event_error(answer);
  rd_kafka_event_destroy(answer);
  kafka::require(code);
}

// Null if the broker does not answer. A question about one topic would create it.
kafka::Handle<const rd_kafka_metadata_t> all_topics(rd_kafka_t* client, int timeout_ms) {
  const rd_kafka_metadata_t* answer = nullptr;
  rd_kafka_metadata(client, 1, nullptr, &answer, timeout_ms);
  return kafka::Handle<const rd_kafka_metadata_t>(answer);
}

}  // namespace

KafkaBroker& KafkaBroker::shared() {
  static KafkaBroker broker;
  if (!broker.process_) broker.start();
  return broker;
}

KafkaBroker::KafkaBroker() : home_(new_folder()), port_(free_port()), sasl_port_(free_port()) {
  write_file(home_ / "properties",
             fmt::format(fmt::runtime(kProperties), fmt::arg("data", (home_ / "data").string()),
                         fmt::arg("port", port_), fmt::arg("sasl_port", sasl_port_),
                         fmt::arg("raft_port", free_port()), fmt::arg("user", kUser),
                         fmt::arg("password", kPassword),
                         fmt::arg("modules", "org.apache.kafka.common.security")));
}

KafkaBroker::~KafkaBroker() { crash(); }

std::string KafkaBroker::brokers() const { return fmt::format("127.0.0.1:{}", port_); }
std::string KafkaBroker::sasl_brokers() const { return fmt::format("127.0.0.1:{}", sasl_port_); }

void KafkaBroker::crash() {
  admin_.reset();
  if (process_) process_->signal(SIGKILL);
  process_.reset();
}

void KafkaBroker::start() {
  // A download has more time than the broker.
  output_of({"scripts/java-peer"});
  Command command{"scripts/java-peer", "Broker", home_ / "properties", "--cluster-id",
                  fmt::format("cleave{:015}A", port_)};
  for (const int bits : {256, 512}) {
    command.push_back(
        fmt::format("--add-scram=SCRAM-SHA-{}=[name={},password={}]", bits, kUser, kPassword));
  }
  process_.emplace(command, home_ / "log", home_ / "log");
  admin_ = client_of(*this, {});
  wait_until(
      "Kafka answers",
      [&] {
        if (!process_->running()) {
          throw std::runtime_error("Kafka ended. " + log_excerpt(read_file(home_ / "log")));
        }
        const auto answer = all_topics(admin_.get(), 1000);
        return answer && answer->broker_cnt > 0;
      },
      2 * kPatience);
}

void KafkaBroker::create_topic(const std::string& topic, int partitions,
                               const kafka::Settings& settings) {
  rd_kafka_NewTopic_t* request = rd_kafka_NewTopic_new(topic.c_str(), partitions, 1, nullptr, 0);
  for (const auto& [name, value] : settings) {
    rd_kafka_NewTopic_set_config(request, name.c_str(), value.c_str());
  }
  administer(admin_.get(), request, rd_kafka_NewTopic_destroy, rd_kafka_CreateTopics);
  wait_until("the topic is there", [&] { return partitions_of(topic) == partitions; });
}

void KafkaBroker::delete_topic(const std::string& topic) {
  administer(admin_.get(), rd_kafka_DeleteTopic_new(topic.c_str()), rd_kafka_DeleteTopic_destroy,
             rd_kafka_DeleteTopics);
  wait_until("the topic is gone", [&] { return partitions_of(topic) == 0; });
}

void KafkaBroker::grow_topic(const std::string& topic, int partitions) {
  administer(admin_.get(), rd_kafka_NewPartitions_new(topic.c_str(), partitions, nullptr, 0),
             rd_kafka_NewPartitions_destroy, rd_kafka_CreatePartitions);
  wait_until("the partitions are there", [&] { return partitions_of(topic) == partitions; });
}

void KafkaBroker::configure_topic(const std::string& topic, const kafka::Settings& settings) {
  rd_kafka_ConfigResource_t* request =
      rd_kafka_ConfigResource_new(RD_KAFKA_RESOURCE_TOPIC, topic.c_str());
  for (const auto& [name, value] : settings) {
    require_success(rd_kafka_ConfigResource_add_incremental_config(
        request, name.c_str(), RD_KAFKA_ALTER_CONFIG_OP_TYPE_SET, value.c_str()));
  }
  administer(admin_.get(), request, rd_kafka_ConfigResource_destroy,
             rd_kafka_IncrementalAlterConfigs);
}

void KafkaBroker::deny_user(const std::string& topic) {
  administer(admin_.get(),
             rd_kafka_AclBinding_new(
                 RD_KAFKA_RESOURCE_TOPIC, topic.c_str(), RD_KAFKA_RESOURCE_PATTERN_LITERAL,
                 fmt::format("User:{}", kUser).c_str(), "*", RD_KAFKA_ACL_OPERATION_ALL,
                 RD_KAFKA_ACL_PERMISSION_TYPE_DENY, nullptr, 0),
             rd_kafka_AclBinding_destroy, rd_kafka_CreateAcls);
}

int KafkaBroker::partitions_of(const std::string& topic) const {
  const auto answer = all_topics(admin_.get(), kTimeoutMs);
  if (!answer) throw std::runtime_error("Kafka does not answer");
  for (int at = 0; at < answer->topic_cnt; ++at) {
    if (answer->topics[at].topic == topic) return answer->topics[at].partition_cnt;
  }
  return 0;
}

std::pair<std::int64_t, std::int64_t> KafkaBroker::offsets_of(const std::string& topic,
                                                              int partition) const {
  std::pair<std::int64_t, std::int64_t> offsets;
  wait_until("the partition has a leader", [&] {
    return rd_kafka_query_watermark_offsets(admin_.get(), topic.c_str(), partition, &offsets.first,
                                            &offsets.second,
                                            kTimeoutMs) == RD_KAFKA_RESP_ERR_NO_ERROR;
  });
  return offsets;
}

std::vector<std::string> KafkaBroker::values_of(const std::string& topic) const {
  std::vector<std::string> values;
  const int partitions = partitions_of(topic);
  for (int partition = 0; partition < partitions; ++partition) {
    std::istringstream lines(output_of({"kcat", "-Cqe", "-b", brokers(), "-t", topic, "-p",
                                        std::to_string(partition), "-Xfetch.wait.max.ms=5"}));
    for (std::string line; std::getline(lines, line);) {
      if (!line.empty()) values.push_back(line);
    }
  }
  return values;
}

KafkaProducer::KafkaProducer(const KafkaBroker& broker, const std::string& transactional_id)
    : transactional_(!transactional_id.empty()) {
  kafka::Settings settings{{"enable.idempotence", "true"}};
  if (transactional_) settings["transactional.id"] = transactional_id;
  if (transactional_) settings["transaction.timeout.ms"] = "600000";
  client_ = client_of(broker, settings);
  if (transactional_) require_success(rd_kafka_init_transactions(client_.get(), kTimeoutMs));
}

void KafkaProducer::send(const std::string& topic, const std::vector<KafkaMessage>& messages,
                         Milliseconds age) {
  if (transactional_ && !std::exchange(open_, true)) {
    require_success(rd_kafka_begin_transaction(client_.get()));
  }
  const std::int64_t timestamp = std::time(nullptr) * 1000 - age.count();
  for (const KafkaMessage& message : messages) {
    const std::string_view key = message.key ? *message.key : std::string_view();
    const std::string_view value = message.value ? *message.value : std::string_view();
    kafka::require(rd_kafka_producev(
        client_.get(), RD_KAFKA_V_TOPIC(topic.c_str()), RD_KAFKA_V_PARTITION(message.partition),
        RD_KAFKA_V_MSGFLAGS(RD_KAFKA_MSG_F_COPY), RD_KAFKA_V_TIMESTAMP(timestamp),
        RD_KAFKA_V_KEY(key.data(), key.size()),
        RD_KAFKA_V_VALUE(const_cast<char*>(value.data()), value.size()), RD_KAFKA_V_END));
  }
  kafka::require(rd_kafka_flush(client_.get(), kTimeoutMs));
}

void KafkaProducer::commit() {
  require_success(rd_kafka_commit_transaction(client_.get(), kTimeoutMs));
  open_ = false;
}

void KafkaProducer::abort() {
  require_success(rd_kafka_abort_transaction(client_.get(), kTimeoutMs));
  open_ = false;
}

}  // namespace cleave::test
