#include "core/shard/layout.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "support/results.h"

namespace cleave::test {
namespace {

using Slices = std::vector<Slice>;

Slices replaced(Slices layout, const Slices& old, const Slices& fresh) {
  std::erase_if(layout, [&](Slice slice) { return std::ranges::count(old, slice) != 0; });
  layout.insert(layout.end(), fresh.begin(), fresh.end());
  return layout;
}

Slices after_split(const Slices& layout, Slice slice, int parts) {
  return replaced(layout, {slice}, split_slice(layout, slice, parts));
}

Slices after_merge(const Slices& layout, const Slices& slices) {
  return replaced(layout, slices, {merge_slices(layout, slices)});
}

void expect_valid(Slices layout) {
  std::ranges::sort(layout);
  for (std::size_t at = 1; at < layout.size(); ++at) {
    ASSERT_EQ(layout[at].modulus % layout[at - 1].modulus, 0U);
  }
  const SliceIndex index(layout);
  std::uint64_t owned = 0;
  for (const Slice slice : layout) owned += layout.back().modulus / slice.modulus;
  ASSERT_EQ(owned, layout.back().modulus);
  for (std::uint64_t back = 0; back < layout.back().modulus; ++back) {
    const RowHash hash{UINT64_MAX - back};
    ASSERT_TRUE(layout.at(index.find(hash).value_or(layout.size())).contains(hash));
  }
}

TEST(Layout, AnEvenOneHasAnyCountUpToTheLimit) {
  EXPECT_EQ(even_layout(3), (Slices{{3, 0}, {3, 1}, {3, 2}}));
  expect_valid(even_layout(1));
  expect_valid(even_layout(kMaxShards));
  for (const int count : {INT32_MIN, 0, kMaxShards + 1}) {
    EXPECT_EQ(error_of([&] { even_layout(count); }).hint(), "Give a number from 1 to 8192.");
  }
}

TEST(Layout, ASplitMultipliesTheModulus) {
  EXPECT_EQ(split_slice(even_layout(4), {4, 1}, 3), (Slices{{12, 1}, {12, 5}, {12, 9}}));
}

TEST(Layout, ASplitStaysWithinTheLimits) {
  for (const int parts : {INT32_MIN, 1, kMaxShards, INT32_MAX}) {
    EXPECT_EQ(error_of([&] {
                split_slice(even_layout(2), {2, 0}, parts);
              }).state(),
              sqlstate::kInvalidParameter);
  }
  EXPECT_EQ(after_split(even_layout(2), {2, 0}, kMaxShards - 1).size(), std::size_t{kMaxShards});

  const Slices narrow = after_split(even_layout(1024), {1024, 0}, 1024);
  EXPECT_EQ(error_of([&] {
              split_slice(narrow, {kMaxModulus, 0}, 2);
            }).detail(),
            "The parts would have modulus 2097152, and the limit is 1048576.");
}

TEST(Layout, ASplitThatClashesNamesACountThatWorks) {
  const Slices layout = after_split(even_layout(2), {2, 0}, 3);
  EXPECT_EQ(error_of([&] {
              split_slice(layout, {2, 1}, 2);
            }).hint(),
            "Split it into 3 parts, or a multiple of that.");
  expect_valid(after_split(layout, {2, 1}, 3));
}

TEST(Layout, AMergeTakesSlicesOfDifferentWidthsInAnyOrder) {
  const Slices layout = after_split(even_layout(4), {4, 3}, 2);
  EXPECT_EQ(merge_slices(layout, Slices{{8, 7}, {4, 1}, {8, 3}}), (Slice{2, 1}));
  EXPECT_EQ(merge_slices(layout, layout), (Slice{1, 0}));
}

TEST(Layout, AMergeOfPartOfARemainderNamesTheRest) {
  const Error error = error_of([] { merge_slices(even_layout(8), Slices{{8, 1}, {8, 3}}); });
  EXPECT_TRUE(error.hint().starts_with("Merge all the shards whose remainder % 2 = 1"));
  EXPECT_EQ(error_of([] {
              merge_slices(even_layout(8), Slices{{8, 1}});
            }).hint(),
            "Give two or more different shards.");
}

TEST(Layout, AMergeThatClashesNamesASplitThatWorks) {
  const Slices layout = after_merge(even_layout(12), {{12, 0}, {12, 4}, {12, 8}});
  const Slices wanted{{12, 1}, {12, 7}};
  const Error error = error_of([&] { merge_slices(layout, wanted); });
  EXPECT_TRUE(error.hint().starts_with("Split each shard with modulus 4 into 3 parts first"))
      << error.hint();
  expect_valid(after_merge(after_split(layout, {4, 0}, 3), wanted));
}

// Throws when the reshape is refused.
Slices after_random_reshape(const Slices& layout, std::mt19937& random) {
  const Slice picked = layout[random() % layout.size()];
  const std::uint32_t factor = 2 + random() % 3;
  if (random() % 2 == 0 && picked.modulus < 50) {
    return after_split(layout, picked, static_cast<int>(factor));
  }
  const std::uint32_t wider = std::max(picked.modulus / factor, 1U);
  Slices chosen;
  for (const Slice slice : layout) {
    const bool wanted = slice.remainder % wider == picked.remainder % wider;
    if (wanted && random() % 20 != 0) chosen.push_back(slice);
  }
  return after_merge(layout, chosen);
}

TEST(Layout, EveryAcceptedSplitOrMergeLeavesAValidOne) {
  int accepted = 0;
  for (int seed = 1; seed <= 40; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    Slices layout = even_layout(seed);
    for (int step = 0; step < 100; ++step) {
      try {
        layout = after_random_reshape(layout, random);
      } catch (const Error&) {
        continue;
      }
      ++accepted;
      ASSERT_NO_FATAL_FAILURE(expect_valid(layout));
    }
  }
  EXPECT_GT(accepted, 500);
}

TEST(SliceIndex, FindsNothingOutsideThePartThatItWasGiven) {
  const SliceIndex index(Slices{{8, 7}, {4, 1}});
  EXPECT_EQ(index.find(RowHash{15}), 0U);
  EXPECT_EQ(index.find(RowHash{13}), 1U);
  EXPECT_FALSE(index.find(RowHash{3}));
  EXPECT_FALSE(SliceIndex(Slices{}).find(RowHash{3}));
}

TEST(Slice, ContainsItsOwnPartsOnly) {
  const Slice slice{4, 1};
  EXPECT_TRUE(slice.contains(Slice{12, 9}));
  EXPECT_FALSE(slice.contains(Slice{12, 3}));
  EXPECT_FALSE(slice.contains(Slice{2, 1}));
}

}  // namespace
}  // namespace cleave::test
