// What cleave relies on in librdkafka.

#include <gmock/gmock.h>

#include "support/mock_kafka.h"
#include "support/results.h"
#include "support/wait.h"
#include "tools/feed/kafka_sink.h"
#include "tools/kafka/consumer.h"

namespace cleave::test {
namespace {

using testing::HasSubstr;

class KafkaClient : public testing::Test {
 protected:
  feed::KafkaSink sink(const kafka::Settings& settings,
                       std::optional<Duration> patience = std::nullopt) {
    return {kafka.brokers(), settings, patience, pq::plain_waiter()};
  }
  static void begin(feed::Sink& sink) {
    feed::StreamName name;
    name.prefix = "cleave";
    sink.recall(name);
  }
  static void write(feed::Sink& sink, std::string_view value) {
    sink.write({feed::Operation::create, "events", "key", {}, value, {}});
  }
  static void deliver(feed::Sink& sink) {
    wait_until("the delivery", [&] {
      sink.send();
      return !sink.pending();
    });
  }

  MockKafka kafka;
};

TEST_F(KafkaClient, NoMessageExpiresToLetALaterOnePass) {
  feed::KafkaSink impatient = sink({}, std::chrono::seconds{2});
  begin(impatient);
  kafka.set_up(false);
  write(impatient, "first");
  EXPECT_THAT(error_of([&] { deliver(impatient); }).message(), HasSubstr("acknowledged nothing"));
  write(impatient, "second");
  kafka.set_up(true);
  wait_until("a message", [&] { return !kafka.messages("events").empty(); });
  EXPECT_EQ(kafka.messages("events").front().value, "first");
}

TEST_F(KafkaClient, ARefusalIsReportedByItsCauseAndNothingAfterItCounts) {
  feed::KafkaSink one_by_one = sink({{"batch.num.messages", "1"}, {"max.in.flight", "1"}});
  begin(one_by_one);
  kafka.refuse_next_batch(RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE);
  const Error error = error_of([&] {
    for (int count = 0; count < 100; ++count) write(one_by_one, "value");
    deliver(one_by_one);
  });
  EXPECT_THAT(error.detail(), HasSubstr("too large"));
  EXPECT_THAT(error.hint(), HasSubstr("max.message.bytes"));
  EXPECT_EQ(one_by_one.delivered(), 0);
}

TEST_F(KafkaClient, ASettingThatWouldLoseMessagesIsRefusedInAnySpelling) {
  for (const char* name :
       {"message.timeout.ms", "delivery.timeout.ms", "topic.message.timeout.ms"}) {
    EXPECT_THAT(error_of([&] { sink({{name, "9000"}}); }).message(), HasSubstr(name));
  }
  EXPECT_NO_THROW(sink({{"topic.metadata.refresh.interval.ms", "9000"}}));
}

// A drain ends by this where the last offset is a transaction's marker.
TEST_F(KafkaClient, ADrainHearsOfAPartitionsEndAgainAfterGoingBack) {
  kafka.produce("events", {{.value = "only"}});
  kafka::Consumer consumer({{"bootstrap.servers", kafka.brokers()}});
  const auto next_kind = [&] {
    std::optional<kafka::Delivery> delivery;
    wait_until("a message",
               [&] { return (delivery = consumer.poll(Milliseconds{10})).has_value(); });
    return delivery->kind;
  };
  for (const bool stop : {false, true, false}) {
    consumer.start("events", kafka::Partition{0}, kafka::Offset{0});
    EXPECT_EQ(next_kind(), kafka::Delivery::Kind::message);
    EXPECT_EQ(next_kind(), kafka::Delivery::Kind::end_of_partition);
    if (stop) consumer.stop("events", kafka::Partition{0});
  }
}

}  // namespace
}  // namespace cleave::test
