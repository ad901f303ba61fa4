#include "core/change/message.h"

#include <gtest/gtest.h>

#include "support/results.h"
#include "unit/core/pgoutput.h"

namespace cleave::test::pgoutput {
namespace {

using namespace change;

constexpr RelationId kTable{0xF0000001};

template <class Kind>
Kind parsed(const std::string& bytes) {
  return std::get<Kind>(parse_message(bytes));
}

TEST(Message, ACommitGivesTheEndOfItsRecord) {
  EXPECT_EQ(parsed<Commit>(commit(0x100000020)).end, Lsn{0x100000020});
}

TEST(Message, ADescriptionMarksTheKeyColumns) {
  const auto description = parsed<Description>(describe(kTable, 'i', {false, true, true}));
  EXPECT_EQ(description.relation, kTable);
  EXPECT_EQ(description.key, (std::vector{false, true, true}));
}

TEST(Message, AFullIdentityIsNoKey) {
  EXPECT_TRUE(parsed<Description>(describe(kTable, 'f', {true, true})).key.empty());
}

TEST(Message, AnIdentityWithNoColumnsIsNoKey) {
  EXPECT_TRUE(parsed<Description>(describe(kTable, 'd', {false, false})).key.empty());
}

TEST(Message, AnInsertAndADeleteCarryOneRow) {
  const std::string inserted = insert(kTable, {"1", kNull});
  EXPECT_EQ(parsed<Insert>(inserted).relation, kTable);
  EXPECT_EQ(cells_of(parsed<Insert>(inserted).row), (Cells{"1", kNull}));
  EXPECT_EQ(cells_of(parsed<Delete>(erase(kTable, {"2"})).old), Cells{"2"});
}

TEST(Message, AnUpdateMayCarryTheOldKey) {
  EXPECT_FALSE(parsed<Update>(update(kTable, {"1", "new"})).old);

  const std::string bytes = update(kTable, {"1", kNull}, {"2", kUnchanged});
  const auto change = parsed<Update>(bytes);
  EXPECT_EQ(cells_of(change.old.value_or(change.row)), (Cells{"1", kNull}));
  EXPECT_EQ(cells_of(change.row), (Cells{"2", kUnchanged}));
}

TEST(Message, ATruncateListsItsRelations) {
  const std::vector relations{kTable, RelationId{7}};
  EXPECT_EQ(parsed<Truncate>(truncate(relations)).relations, relations);
}

TEST(Message, WhatChangesNoRowIsRecognised) {
  EXPECT_TRUE(std::holds_alternative<Begin>(parse_message(begin())));
  EXPECT_TRUE(std::holds_alternative<Remark>(parse_message(type())));
}

TEST(Message, EveryShortenedChangeIsRefused) {
  for (const std::string& whole :
       {describe(kTable, 'd', {true, false}), insert(kTable, {"1", "one"}),
        update(kTable, {"1", kNull}, {"2", "two"}), erase(kTable, {"1"}), truncate({kTable})}) {
    for (std::size_t size = 0; size < whole.size(); ++size) {
      EXPECT_EQ(error_of([&] { parse_message(whole.substr(0, size)); }).state(),
                sqlstate::kProtocolViolation);
    }
  }
}

TEST(Message, AnUnknownTypeOrRowTagIsRefused) {
  std::string mistagged = insert(kTable, {"1"});
  mistagged.at(mistagged.find('N')) = 'K';
  for (const std::string& bytes : {std::string{"S"}, mistagged}) {
    EXPECT_EQ(error_of([&] { parse_message(bytes); }).state(), sqlstate::kProtocolViolation);
  }
}

}  // namespace
}  // namespace cleave::test::pgoutput
