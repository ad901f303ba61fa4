#include "core/pq/conninfo.h"

#include <gtest/gtest.h>

namespace cleave::pq {
namespace {

TEST(Conninfo, ReadsNamesStringsAndUris) {
  EXPECT_EQ(parse_conninfo("shop"), (Address{{"dbname", "shop"}}));
  EXPECT_EQ(parse_conninfo("host=@socket port=1,2"),
            (Address{{"host", "@socket"}, {"port", "1,2"}}));
  EXPECT_EQ(parse_conninfo("postgresql://me:a%40b@db1"),
            (Address{{"user", "me"}, {"password", "a@b"}, {"host", "db1"}}));
}

TEST(Conninfo, RefusesAUriWhosePasswordWouldBeTakenForSomethingThatErrorsQuote) {
  EXPECT_FALSE(parse_conninfo("postgresql://me:open@sesame@db1/shop"));
  EXPECT_FALSE(parse_conninfo("postgresql://me:open/sesame@db1/shop"));
  EXPECT_FALSE(parse_conninfo("postgresql://me:12/sesame@db1/shop"));
  EXPECT_FALSE(parse_conninfo("postgresql:/me:sesame@db1/shop"));
}

}  // namespace
}  // namespace cleave::pq
