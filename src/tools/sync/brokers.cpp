#include "tools/sync/brokers.h"

#include "tools/program/retry.h"

namespace cleave::sync {
namespace {

// The sources share what may be fetched ahead. Kafka sends a larger message all the same.
kafka::Settings within_budget(const Context& context, kafka::Settings settings) {
  const auto share = [&](std::size_t whole) {
    return std::to_string(whole / std::min<std::size_t>(context.config.sources.size(), 8));
  };
  settings.emplace("queued.min.messages", share(20'000));
  settings.emplace("queued.max.messages.kbytes", share(8192));
  // A partition that is fetched again must wait for the request about those that have no more.
  if (context.drain) settings.emplace("fetch.wait.max.ms", "5");
  return settings;
}

}  // namespace

Brokers::Brokers(const Context& context, const SourceConfig& source, pq::Waiter& waiter)
    : context_(context),
      source_(source),
      waiter_(waiter),
      consumer_(within_budget(context, source.kafka)) {}

void Brokers::patiently(const std::function<void()>& attempt) {
  for (program::Retry retry(source_.name, context_.patience);;) {
    try {
      attempt();
      retry.succeeded();
      context_.board.set_outage(source_.name, std::nullopt);
      return;
    } catch (const Error& error) {
      if (!is_outage(error)) throw;
      context_.board.set_outage(source_.name, error.message());
      retry.failed(error);
    }
    waiter_.wait({}, Clock::now());
    waiter_.sleep_until(retry.next_attempt());
  }
}

Positions Brokers::ends_of(const std::string& topic) {
  Positions ends;
  patiently([&] { ends = consumer_.ends_of(consumer_.partitions_of({topic}))[topic]; });
  return ends;
}

void Brokers::scan(const std::string& topic, const Positions& from,
                   const std::function<bool(const kafka::Delivery&)>& visit) {
  Positions left = ends_of(topic);
  kafka::Consumer scanner(within_budget(context_, source_.kafka));
  for (const auto& [partition, end] : left) {
    scanner.start(topic, partition,
                  from.contains(partition) ? std::optional{from.at(partition)} : std::nullopt);
  }
  for (Ticker moment(Milliseconds{100}); !left.empty();) {
    if (moment.due()) waiter_.wait({}, Clock::now());
    const std::optional<kafka::Delivery> delivery = scanner.poll(std::chrono::seconds{1});
    // Silence may be an outage.
    if (!delivery) ends_of(topic);
    if (!delivery || !left.contains(delivery->partition)) continue;
    const bool is_message = delivery->kind == kafka::Delivery::Kind::message;
    if (is_message && !visit(*delivery)) return;
    if (!is_message || next(delivery->offset) >= left.at(delivery->partition)) {
      left.erase(delivery->partition);
    }
  }
}

}  // namespace cleave::sync
