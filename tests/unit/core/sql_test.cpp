#include "core/base/sql.h"

#include <gtest/gtest.h>

#include "support/results.h"

namespace cleave::test {
namespace {

template <class Part>
concept SqlPart = requires(const Part& part) {
  to_sql(part);
};

static_assert(SqlPart<Text> && SqlPart<Identifier> && SqlPart<JobId>);
static_assert(!SqlPart<std::string> && !SqlPart<const char*> && !SqlPart<std::string_view>);
static_assert(!std::is_convertible_v<JobId, ShardId> && !std::is_convertible_v<int, JobId>);

TEST(Sql, QuotesEveryName) {
  EXPECT_EQ(sql("TABLE {}", QualifiedName{"My.Schema", R"(a"b)"}).text(),
            R"(TABLE "My.Schema"."a""b")");
}

TEST(Sql, UsesTheEscapeFormOnlyForTextWithABackslash) {
  EXPECT_EQ(to_sql(Text{"it's"}).text(), "'it''s'");
  EXPECT_EQ(to_sql(Text{R"(a\'b)"}).text(), R"(E'a\\''b')");
}

TEST(Sql, RefusesAZeroByte) {
  const std::string text("a\0b", 3);
  EXPECT_EQ(error_of([&] { to_sql(Text{text}); }).state(), sqlstate::kInvalidParameter);
  EXPECT_EQ(error_of([&] { to_sql(Identifier{text}); }).state(), sqlstate::kInvalidParameter);
}

TEST(Sql, DoesNotTakeBracesInAPartForAPlaceholder) {
  EXPECT_EQ(sql("{} = {}", Text{"{}"}, Identifier{"{}"}).text(), R"('{}' = "{}")");
}

TEST(Sql, WritesNumbersIdsListsAndNull) {
  const std::vector shards{ShardId{1}, ShardId{2}};
  EXPECT_EQ(
      sql("{} {} {} ({}) {} {}", 7, true, Lsn{255}, shards, std::optional<int>{}, std::optional{3})
          .text(),
      "7 true '0/FF' (1, 2) NULL 3");
}

}  // namespace
}  // namespace cleave::test
