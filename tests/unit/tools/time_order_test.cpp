#include "tools/kafka/time_order.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>

namespace cleave::kafka {
namespace {

constexpr int kPartitions = 5;
constexpr int kEach = 400;

struct Message {
  std::int64_t timestamp;
  int partition;
  std::int64_t offset;
  std::optional<std::string> key;
  std::optional<std::string> value;

  bool operator==(const Message&) const = default;
};

// Absent, empty, short or larger than a block.
std::optional<std::string> some_text(std::mt19937& random) {
  if (random() % 4 == 0) return std::nullopt;
  constexpr std::size_t kLongest[] = {1, 10, 10, 300, 300, 300, 300, 50'000};
  std::string text(random() % kLongest[random() % std::size(kLongest)], 'a');
  for (char& letter : text) letter = static_cast<char>(random());
  return text;
}

TEST(TimeOrder, GivesEachMessageWholeInOrderOfTimeHoweverTheyArrive) {
  std::mt19937 random(1);
  TimeOrder order;
  std::vector<Message> expected;
  std::vector<int> arrivals;
  std::map<std::int64_t, std::set<int>> partitions_at;
  for (int partition = 0; partition < kPartitions; ++partition) {
    order.open(Partition{partition}, Offset{0}, Offset{kEach});
    std::int64_t time = 0;
    for (int offset = 0; offset < kEach; ++offset) {
      time += random() % 3 == 0 ? random() % 9 : 0;
      expected.push_back({time, partition, offset, some_text(random), some_text(random)});
      partitions_at[time].insert(partition);
      arrivals.push_back(partition);
    }
  }
  std::ranges::shuffle(arrivals, random);
  std::vector<Message> taken;
  const auto take = [&](std::size_t most) {
    for (; most > 0 && order.can_take(); --most) {
      const Delivery next = order.take().value();
      taken.push_back({next.timestamp, next.partition.value(), next.offset.value(),
                       std::optional<std::string>(next.key),
                       std::optional<std::string>(next.value)});
      EXPECT_EQ(order.tied(), partitions_at[next.timestamp].size() > 1);
    }
  };
  std::map<int, int> added;
  for (const int partition : arrivals) {
    const Message& message = expected[partition * kEach + added[partition]++];
    order.add({Delivery::Kind::message, "", Partition{partition}, Offset{message.offset},
               message.key, message.value, message.timestamp});
    take(random() % 3);
  }
  take(expected.size());
  std::ranges::stable_sort(expected, {}, &Message::timestamp);
  EXPECT_TRUE(taken == expected);
  EXPECT_TRUE(order.at_rest());
}

}  // namespace
}  // namespace cleave::kafka
