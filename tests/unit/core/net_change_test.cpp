#include "core/change/net_change.h"

#include <gmock/gmock.h>

#include "support/results.h"
#include "unit/core/pgoutput.h"

namespace cleave::test::pgoutput {
namespace {

using change::NetChangeWriter;
using change::Place;
using change::Tuple;

std::string batch_of_each_kind() {
  const std::string key = tuple({"1", kNull});
  const std::string row = tuple({"2", kUnchanged});
  const Place before{RelationId{1}, Tuple{key}};
  const Place after{RelationId{2}, Tuple{row}};
  NetChangeWriter writer({RelationId{3}, RelationId{4}}, 0);
  writer.add({before, after});
  writer.add({before, std::nullopt, 70000});
  writer.add({std::nullopt, after});
  return std::move(writer).finish();
}

TEST(NetChange, IsReadAsItWasWritten) {
  EXPECT_THAT(lines_of(batch_of_each_kind()),
              testing::ElementsAre("empty 3", "empty 4", "1(1,NULL) > 2(2,UNCHANGED)",
                                   "1(1,NULL) > - x70000", "- > 2(2,UNCHANGED)"));
}

TEST(NetChange, ABatchThatEndsInsideAChangeIsRefused) {
  std::string batch = batch_of_each_kind();
  batch.pop_back();
  EXPECT_EQ(error_of([&] { lines_of(batch); }).state(), sqlstate::kProtocolViolation);
}

}  // namespace
}  // namespace cleave::test::pgoutput
