#include <gmock/gmock.h>

#include "support/results.h"
#include "unit/core/merge.h"
#include "unit/core/pgoutput.h"

namespace cleave::test::pgoutput {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

constexpr RelationId kOne{1};
constexpr RelationId kTwo{2};
constexpr RelationId kKeyless{3};

class ChangeBatch : public testing::Test {
 protected:
  ChangeBatch() {
    merge(batch, describe(kOne, 'd', {true, false}));
    merge(batch, describe(kTwo, 'd', {true, false}));
    merge(batch, describe(kKeyless, 'f', {true, true}));
  }

  std::vector<std::string> merged(const std::vector<std::string>& messages) {
    for (const std::string& message : messages) merge(batch, message);
    return lines_of(batch.take());
  }

  std::string refusal_of(const std::vector<std::string>& messages) {
    const Error error = error_of([&] { merged(messages); });
    batch.take();
    return error.detail();
  }

  change::ChangeBatch batch;
};

TEST_F(ChangeBatch, KeepsOnlyTheFirstKeyAndTheLastValuesOfARow) {
  EXPECT_THAT(merged({update(kOne, {"a", "1"}), update(kOne, {"a", kNull}, {"b", "2"}),
                      update(kOne, {"b", "3"})}),
              ElementsAre("1(a,NULL) > 1(b,3)"));
}

TEST_F(ChangeBatch, ForgetsARowThatCameAndWent) {
  EXPECT_THAT(merged({insert(kOne, {"a", "1"}), erase(kOne, {"a", kNull})}), IsEmpty());
}

TEST_F(ChangeBatch, PutsNewRowsLast) {
  EXPECT_THAT(
      merged({insert(kOne, {"b", "1"}), erase(kTwo, {"a", kNull}), insert(kTwo, {"a", "2"})}),
      ElementsAre("2(a,NULL) > -", "- > 1(b,1)", "- > 2(a,2)"));
}

TEST_F(ChangeBatch, KeepsAToastedValueFromAnEarlierInsertOfTheSameKey) {
  EXPECT_THAT(merged({insert(kOne, {"a", "large"}), update(kOne, {"a", kUnchanged})}),
              ElementsAre("- > 1(a,large)"));
}

TEST_F(ChangeBatch, FollowsTwoRowsThatSwapKeys) {
  EXPECT_THAT(merged({update(kOne, {"a", kNull}, {"spare", kUnchanged}),
                      update(kOne, {"b", kNull}, {"a", kUnchanged}),
                      update(kOne, {"spare", kNull}, {"b", kUnchanged})}),
              ElementsAre("1(a,NULL) > 1(b,UNCHANGED)", "1(b,NULL) > 1(a,UNCHANGED)"));
}

TEST_F(ChangeBatch, JoinsTheHalvesOfAMoveAcrossADescription) {
  EXPECT_THAT(merged({erase(kOne, {"a", kNull}), describe(kTwo, 'd', {true, false}),
                      insert(kTwo, {"b", kUnchanged})}),
              ElementsAre("1(a,NULL) > 2(b,UNCHANGED)"));
}

TEST_F(ChangeBatch, CountsIdenticalRowsThatHaveNoKey) {
  EXPECT_THAT(merged({insert(kKeyless, {"a", "1"}), insert(kKeyless, {"a", "1"}),
                      update(kKeyless, {"b", "1"}, {"a", "1"}), erase(kKeyless, {"b", "1"}),
                      erase(kKeyless, {"c", "1"}), insert(kKeyless, {"c", "1"})}),
              ElementsAre("3(b,1) > - x2", "- > 3(a,1) x3"));
}

TEST_F(ChangeBatch, ATruncateDropsTheEarlierChangesOfItsRelationsOnly) {
  EXPECT_THAT(
      merged({insert(kOne, {"a", "1"}), insert(kTwo, {"b", "2"}), erase(kKeyless, {"c", "3"}),
              truncate({kOne, kKeyless}), insert(kOne, {"a", "4"})}),
      ElementsAre("empty 1", "empty 3", "- > 1(a,4)", "- > 2(b,2)"));
}

TEST_F(ChangeBatch, DoesNotGrowWhileOneRowIsUpdated) {
  merge(batch, update(kOne, {"a", "1"}));
  const std::size_t footprint = batch.footprint();
  for (int round = 0; round < 100; ++round) merge(batch, update(kOne, {"a", "2"}));
  EXPECT_EQ(batch.footprint(), footprint);
}

TEST_F(ChangeBatch, IsEmptyOnlyUntilItsFirstChange) {
  EXPECT_TRUE(batch.empty());
  merge(batch, truncate({kOne}));
  EXPECT_FALSE(batch.empty());
  batch.take();
  EXPECT_TRUE(batch.empty());
  EXPECT_THAT(merged({}), IsEmpty());
}

TEST_F(ChangeBatch, RefusesAStreamThatWouldLoseAValueOrARow) {
  EXPECT_EQ(refusal_of({insert(RelationId{9}, {"a", "1"})}),
            "Its relation has not been described.");
  EXPECT_EQ(refusal_of({insert(kOne, {"a"})}), "It has the wrong number of columns.");
  EXPECT_EQ(refusal_of({update(kOne, {kUnchanged, "1"})}), "Its key is missing.");
  EXPECT_EQ(refusal_of({insert(kOne, {"a", "1"}), insert(kOne, {"a", "2"})}),
            "Two rows have the same key.");
  EXPECT_EQ(refusal_of({erase(kOne, {"a", kNull}), update(kOne, {"b", "1"}),
                        insert(kTwo, {"c", kUnchanged})}),
            "An insert lacks a value and does not follow a delete.");
  EXPECT_EQ(refusal_of({update(kKeyless, {"a", "1"})}),
            "An update of a relation with no key lacks the old row.");
  EXPECT_EQ(refusal_of({insert(kKeyless, {"a", kUnchanged})}),
            "A row of a relation with no key lacks a value.");
}

TEST_F(ChangeBatch, RefusesATruncateOfOnlyOneEndOfAMove) {
  for (const RelationId end : {kOne, kTwo}) {
    EXPECT_EQ(
        refusal_of({erase(kOne, {"a", kNull}), insert(kTwo, {"b", kUnchanged}), truncate({end})}),
        "A row has moved between two relations, and only one of them is truncated.");
  }
}

}  // namespace
}  // namespace cleave::test::pgoutput
