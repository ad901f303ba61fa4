#include "core/base/cached.h"

#include <gtest/gtest.h>

#include <stdexcept>

namespace cleave {
namespace {

TEST(Cached, ReadsOnceForEachVersion) {
  Cached<int> cache;
  int reads = 0;
  const auto read = [&] { return ++reads; };
  EXPECT_EQ(cache.get(1, read), 1);
  EXPECT_EQ(cache.get(1, read), 1);
  EXPECT_EQ(cache.get(2, read), 2);
}

TEST(Cached, ReadsAgainAfterAFailure) {
  Cached<int> cache;
  EXPECT_THROW(cache.get(1, []() -> int { throw std::runtime_error("lost"); }), std::runtime_error);
  EXPECT_EQ(cache.get(1, [] { return 7; }), 7);
}

TEST(Cached, ForgetsEveryKeyWithItsVersion) {
  CachedByKey<char, int> cache;
  int reads = 0;
  const auto read = [&] { return ++reads; };
  EXPECT_EQ(cache.get(1, 'a', read), 1);
  EXPECT_EQ(cache.get(1, 'b', read), 2);
  EXPECT_EQ(cache.get(1, 'a', read), 1);
  EXPECT_EQ(cache.get(2, 'b', read), 3);
  EXPECT_EQ(cache.get(2, 'a', read), 4);
}

TEST(Cached, KeepsNoValueThatANewerVersionOvertook) {
  CachedByKey<char, int> cache;
  const auto overtaken = [&] { return cache.get(2, 'b', [] { return 1; }); };
  EXPECT_EQ(cache.get(1, 'a', overtaken), 1);
  EXPECT_EQ(cache.get(2, 'a', [] { return 2; }), 2);
}

}  // namespace
}  // namespace cleave
