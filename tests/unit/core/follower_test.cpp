#include "core/load/follower.h"

#include <gmock/gmock.h>

#include <deque>

#include "core/change/message_writer.h"
#include "support/results.h"
#include "unit/core/pgoutput.h"

namespace cleave::test::pgoutput {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

constexpr RelationId kOne{1};
constexpr RelationId kTwo{2};
constexpr Lsn kStart{100};
constexpr std::size_t kFull = load::Follower::kBatchFootprint;
constexpr Deadline kPast{};

class FakeSource final : public pq::ChangeSource {
 public:
  void send(const std::vector<std::string>& messages) {
    for (const std::string& message : messages) queue.emplace_back(message);
  }

  std::optional<Event> read(Deadline deadline) override {
    current_ = {};
    if (queue.empty()) {
      if (deadline == kNever || ++silences_ > 100) throw std::logic_error("it would wait for ever");
      return std::nullopt;
    }
    current_ = std::move(queue.front());
    queue.pop_front();
    if (const Lsn* position = std::get_if<Lsn>(&current_)) return Event{std::nullopt, *position};
    return Event{std::get<std::string>(current_), {}};
  }
  void confirm(Lsn position) override { confirmed = position; }
  void ask_position() override {
    if (answer) queue.emplace_back(*answer);
  }

  // Messages and keepalives.
  std::deque<std::variant<std::string, Lsn>> queue;
  std::optional<Lsn> answer;
  Lsn confirmed;

 private:
  std::variant<std::string, Lsn> current_;
  int silences_ = 0;
};

class FakeLoader final : public load::Loader {
 public:
  void load(const std::string& batch, std::optional<Lsn> position) override {
    EXPECT_FALSE(std::exchange(working_, true)) << "the batch before has not settled";
    for (std::string& line : lines_of(batch)) changes.push_back(std::move(line));
    positions.push_back(position);
    largest_batch = std::max(largest_batch, batch.size());
  }
  bool settle(Deadline /*deadline*/) override {
    if (working_ && failing) throw Error(sqlstate::kIoError, "the disk is full");
    working_ = working_ && slow;
    return !working_;
  }

  std::vector<std::string> changes;
  std::vector<std::optional<Lsn>> positions;
  std::size_t largest_batch = 0;
  bool slow = false;
  bool failing = false;

 private:
  bool working_ = false;
};

class Follower : public testing::Test {
 protected:
  Follower() { source.send({describe(kOne, 'd', {true, false})}); }

  void send_transaction(const std::string& key, std::uint64_t end) {
    source.send({begin(), insert(kOne, {key, "v"}), commit(end)});
  }

  // Each row takes a quarter of a batch.
  void send_large_rows(int count) {
    for (int row = 0; row < count; ++row) {
      source.send({insert(kOne, {std::to_string(row), std::string(kFull / 4, 'x')})});
    }
  }

  FakeSource source;
  FakeLoader loader;
  load::Follower follower{source, loader, kStart};
};

TEST_F(Follower, LoadsTheTransactionsUpToTheTargetAsOneBatch) {
  send_transaction("a", 110);
  send_transaction("b", 120);
  send_transaction("c", 130);
  ASSERT_TRUE(follower.catch_up(Lsn{120}, kNever));
  EXPECT_THAT(loader.changes, ElementsAre("- > 1(a,v)", "- > 1(b,v)"));
  EXPECT_THAT(loader.positions, ElementsAre(Lsn{120}));
  EXPECT_EQ(follower.loaded(), Lsn{120});
  EXPECT_EQ(source.confirmed, Lsn{120});
}

TEST_F(Follower, StopsBeforeATransactionThatCommitsAfterTheTarget) {
  send_transaction("a", 110);
  std::string later;
  change::write_message(change::Begin{Lsn{118}}, later);
  source.send({later, insert(kOne, {"b", "v"}), commit(120)});
  ASSERT_TRUE(follower.catch_up(Lsn{115}, kNever));
  EXPECT_THAT(loader.changes, ElementsAre("- > 1(a,v)"));
  ASSERT_TRUE(follower.catch_up(Lsn{120}, kNever));
  EXPECT_THAT(loader.positions, ElementsAre(Lsn{115}, Lsn{120}));
}

TEST_F(Follower, AsksASilentSourceForItsPositionAndLoadsNothing) {
  source.answer = Lsn{500};
  ASSERT_TRUE(follower.catch_up(Lsn{400}, kNever));
  EXPECT_THAT(loader.positions, IsEmpty());
  EXPECT_EQ(source.confirmed, Lsn{500});
}

TEST_F(Follower, CatchesUpAlthoughAReconnectedSourceReportsAnEarlierPosition) {
  source.queue.emplace_back(Lsn{0});
  source.queue.emplace_back(Lsn{40});
  while (!source.queue.empty()) ASSERT_FALSE(follower.catch_up(Lsn{200}, kPast));
  ASSERT_TRUE(follower.catch_up(kStart, kNever));
  EXPECT_EQ(follower.loaded(), kStart);
  EXPECT_EQ(source.confirmed, kStart);
}

TEST_F(Follower, IgnoresAPositionReportedInsideATransaction) {
  source.send({begin(), insert(kOne, {"a", "v"})});
  source.queue.emplace_back(Lsn{900});
  source.send({insert(kOne, {"b", "v"}), commit(110)});
  ASSERT_TRUE(follower.catch_up(Lsn{105}, kNever));
  EXPECT_EQ(loader.changes.size(), 2U);
  EXPECT_THAT(loader.positions, ElementsAre(Lsn{110}));
}

TEST_F(Follower, LoadsAHugeTransactionInBoundedBatchesAndCommitsItOnce) {
  source.send({begin()});
  send_large_rows(10);
  source.send({commit(110)});
  send_transaction("small", 120);
  ASSERT_TRUE(follower.catch_up(Lsn{120}, kNever));
  EXPECT_THAT(loader.positions, ElementsAre(std::nullopt, std::nullopt, Lsn{110}, Lsn{120}));
  EXPECT_EQ(loader.changes.size(), 11U);
  EXPECT_LT(loader.largest_batch, kFull + kFull / 4);
}

TEST_F(Follower, CommitsWithABatchThatATransactionsLastChangeFilled) {
  source.send({begin()});
  send_large_rows(4);
  source.send({commit(110)});
  send_transaction("small", 120);
  ASSERT_TRUE(follower.catch_up(Lsn{120}, kNever));
  EXPECT_THAT(loader.positions, ElementsAre(Lsn{110}, Lsn{120}));
}

TEST_F(Follower, KeepsBothHalvesOfAMoveInOneBatch) {
  source.send({begin(), erase(kOne, {std::string(kFull, 'k'), kNull}), type(),
               describe(kTwo, 'd', {true, false}), insert(kTwo, {"b", kUnchanged}), commit(110)});
  ASSERT_TRUE(follower.catch_up(Lsn{110}, kNever));
  ASSERT_EQ(loader.changes.size(), 1U);
  EXPECT_TRUE(loader.changes[0].ends_with("k,NULL) > 2(b,UNCHANGED)"));
}

TEST_F(Follower, CarriesOnAfterEachDeadline) {
  send_transaction("a", 110);
  while (!source.queue.empty()) {
    ASSERT_FALSE(follower.catch_up(Lsn{200}, kPast));
    EXPECT_EQ(follower.loaded(), kStart);
  }
  ASSERT_FALSE(follower.catch_up(Lsn{200}, kPast));
  send_transaction("b", 200);
  ASSERT_TRUE(follower.catch_up(Lsn{200}, kNever));
  EXPECT_THAT(loader.changes, ElementsAre("- > 1(a,v)", "- > 1(b,v)"));
}

TEST_F(Follower, StopsReadingWhileItsBatchIsFullAndTheLoaderBusy) {
  loader.slow = true;
  source.send({begin()});
  send_large_rows(10);
  source.send({commit(110)});
  for (int call = 0; call < 20; ++call) ASSERT_FALSE(follower.catch_up(Lsn{110}, kPast));
  EXPECT_EQ(loader.changes.size(), 4U);
  EXPECT_EQ(source.queue.size(), 2U);

  loader.slow = false;
  ASSERT_TRUE(follower.catch_up(Lsn{110}, kNever));
  EXPECT_EQ(loader.changes.size(), 10U);
}

TEST_F(Follower, ConfirmsAPositionOnlyOnceItIsLoaded) {
  loader.slow = true;
  send_transaction("a", 110);
  ASSERT_FALSE(follower.catch_up(Lsn{110}, after(std::chrono::hours{1})));
  EXPECT_EQ(source.confirmed, kStart);

  loader.slow = false;
  ASSERT_TRUE(follower.catch_up(Lsn{110}, kPast));
  EXPECT_EQ(source.confirmed, Lsn{110});
  EXPECT_THAT(loader.positions, ElementsAre(Lsn{110}));
}

TEST_F(Follower, NeverConfirmsABatchThatFailed) {
  loader.failing = true;
  send_transaction("a", 110);
  EXPECT_EQ(error_of([&] { follower.catch_up(Lsn{110}, kNever); }).state(), sqlstate::kIoError);
  EXPECT_EQ(source.confirmed, kStart);
}

}  // namespace
}  // namespace cleave::test::pgoutput
