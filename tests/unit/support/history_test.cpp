#include "support/history.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

namespace cleave::test::history {
namespace {

constexpr int kX = 1;
constexpr int kY = 2;

Statement append(int key, int value) { return {.appended = {{key, value}}}; }
Statement read(Lists lists) { return {.read = std::move(lists)}; }
Statement read(int key, List list) { return read({{key, std::move(list)}}); }

// The first word of each anomaly's kind at each level, from the weakest on, as in "|G-single|G2".
std::string verdicts(const std::vector<Transaction>& transactions, List x, List y = {}) {
  const Lists last{{kX, std::move(x)}, {kY, std::move(y)}};
  std::string text;
  for (const Level level : {Level::read_committed, Level::repeatable_read, Level::serializable}) {
    if (level != Level::read_committed) text += '|';
    for (const Anomaly& anomaly : anomalies_in(transactions, last, level)) {
      text += anomaly.kind.substr(0, anomaly.kind.find(','));
    }
  }
  return text;
}

std::string at_each_level(const std::string& kind) { return kind + "|" + kind + "|" + kind; }

const Transaction kWritesBoth{{append(kX, 1), append(kY, 2)}};

TEST(HistoryChecker, AcceptsASerialHistory) {
  EXPECT_EQ(verdicts({kWritesBoth,
                      {{read(kX, {1}), append(kX, 3), read({{kX, {1, 3}}, {kY, {2}}})}},
                      {{read({{kX, {}}, {kY, {}}})}}},
                     {1, 3}, {2}),
            "||");
}

TEST(HistoryChecker, HoldsAClientsOutcomeAgainstTheLastLists) {
  const std::vector<Statement>& both = kWritesBoth.statements;
  EXPECT_EQ(verdicts({{both, Fate::failed}}, {}), "||");
  EXPECT_EQ(verdicts({{both, Fate::unknown}}, {}), "||");
  EXPECT_EQ(verdicts({{both, Fate::unknown}}, {1}, {2}), "||");
  EXPECT_EQ(verdicts({{both, Fate::failed}}, {1}, {2}), at_each_level("an error"));
  EXPECT_EQ(verdicts({{both, Fate::unknown}}, {1}), at_each_level("partly committed"));
  EXPECT_EQ(verdicts({kWritesBoth}, {1}), at_each_level("lost write"));
  EXPECT_EQ(verdicts({kWritesBoth}, {1, 1}, {2}), at_each_level("doubled write"));
  EXPECT_EQ(verdicts({kWritesBoth}, {1, 9}, {2}), at_each_level("a value that nobody wrote"));
}

TEST(HistoryChecker, FindsReadsOfWhatWasNeverACommittedState) {
  EXPECT_EQ(verdicts({{{append(kX, 1)}, Fate::failed}, {{read(kX, {1})}}}, {}),
            at_each_level("G1a"));
  EXPECT_EQ(verdicts({{{append(kX, 1), append(kX, 2)}}, {{read(kX, {1})}}}, {1, 2}),
            at_each_level("G1b"));
  EXPECT_EQ(verdicts({{{append(kX, 1)}}, {{append(kX, 2)}}, {{read(kX, {2})}}}, {1, 2}),
            at_each_level("diverging read"));
  EXPECT_EQ(verdicts({{{append(kX, 1), read(kX, {})}}}, {1}), at_each_level("own write not read"));
}

TEST(HistoryChecker, FindsCyclesOfWritesAndOfReads) {
  EXPECT_EQ(verdicts({kWritesBoth, {{append(kX, 3), append(kY, 4)}}}, {1, 3}, {4, 2}),
            at_each_level("G0"));
  EXPECT_EQ(
      verdicts({{{append(kX, 1), read(kY, {2})}}, {{append(kY, 2), read(kX, {1})}}}, {1}, {2}),
      at_each_level("G1c"));
}

TEST(HistoryChecker, FindsHalfATransactionInAStatementEvenOfOneThatFails) {
  for (const Fate fate : {Fate::committed, Fate::failed}) {
    EXPECT_EQ(verdicts({kWritesBoth, {{read({{kX, {1}}, {kY, {}}})}, fate}}, {1}, {2}),
              "a statement without one snapshot|G-single|G-single");
  }
}

TEST(HistoryChecker, AllowsOnlyReadCommittedANewerSnapshotAndNobodyAnOlder) {
  EXPECT_EQ(verdicts({kWritesBoth, {{read(kX, {}), read(kY, {2})}}}, {1}, {2}),
            "|G-single|G-single");
  EXPECT_EQ(verdicts({kWritesBoth, {{read(kX, {1}), read(kY, {})}}}, {1}, {2}),
            "a statement without one snapshot|G-single|G-single");
}

TEST(HistoryChecker, AllowsOnlyReadCommittedToWriteOverWhatItHasNotSeen) {
  EXPECT_EQ(verdicts({{{append(kX, 1)}}, {{read(kX, {}), append(kX, 2)}}}, {1, 2}),
            "|G-single|G-single");
}

TEST(HistoryChecker, FindsTwoReadersWhoDisagreeOnTheOrderOfCommits) {
  EXPECT_EQ(verdicts({{{append(kX, 1)}},
                      {{append(kY, 2)}},
                      {{read({{kX, {1}}, {kY, {}}})}},
                      {{read({{kX, {}}, {kY, {2}}})}}},
                     {1}, {2}),
            "a statement without one snapshot|G-single|G-single");
}

TEST(HistoryChecker, FindsAReadThatMissesAReportedCommit) {
  const Statement late{.read = {{kX, {}}}, .sent = 2};
  EXPECT_EQ(verdicts({{{append(kX, 1)}}, {{late}, Fate::committed, 3}}, {1}),
            at_each_level("stale read"));
  EXPECT_EQ(verdicts({{{append(kX, 1)}}, {{read(kY, {}), late}, Fate::committed, 3}}, {1}),
            "stale read||");
  EXPECT_EQ(verdicts({{{append(kX, 1)}, Fate::unknown}, {{late}, Fate::committed, 3}}, {1}), "||");
}

TEST(HistoryChecker, ForbidsWriteSkewOnlyToSerializableAndShowsTheCycle) {
  const std::vector<Transaction> skew{{{read(kY, {}), append(kX, 1)}},
                                      {{read(kX, {}), append(kY, 2)}}};
  EXPECT_EQ(verdicts(skew, {1}, {2}), "||G2");
  EXPECT_THAT(anomalies_in(skew, {{kX, {1}}, {kY, {2}}}, Level::serializable).at(0).evidence,
              testing::HasSubstr("T0 { 2=[]; 1+=1; }\n  misses in list 2\nthe commit of T1"));
}

}  // namespace
}  // namespace cleave::test::history
