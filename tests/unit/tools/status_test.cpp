#include "tools/status/status.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <sstream>

#include "tools/status/as_json.h"
#include "tools/status/as_text.h"
#include "tools/status/glyphs.h"

namespace cleave::status {
namespace {

using testing::HasSubstr;

Status troubled_cluster() {
  return {.database = "shop",
          .time = "2030-01-02T03:04:05Z",
          .nodes = {{NodeId{0}, "db0", 5432, 0, true}, {NodeId{1}, "db1", 5432, 1.5, false}},
          .jobs = {{.id = JobId{7},
                    .kind = "split",
                    .table = "orders",
                    .state = "copying",
                    .paused = true,
                    .rows_copied = 50,
                    .rows_total = 100,
                    .lag = 2048,
                    .blocked_by = "pid 42 (idle in transaction)",
                    .seconds = 65}},
          .held_slots = {{NodeId{0}, "feed", NodeId{1}, "feed", JobId{6}, 3700}},
          .tables = {{"items", {{ShardId{1}, NodeId{0}, 1024}, {ShardId{2}, NodeId{0}, 3072}}},
                     {"orders", {{ShardId{3}, NodeId{1}, {}}, {ShardId{4}, NodeId{0}, 0}}}}};
}

TEST(StatusText, ShowsEverySection) {
  EXPECT_EQ(as_text(troubled_cluster(), 76), R"(Database shop at 2030-01-02T03:04:05Z

Nodes
  node  address   state  weight  shards  size
  0     db0:5432  up     0       3       4.0 kB   ##########################
  1     db1:5432  DOWN   1.5     1       unknown

Jobs
  job  kind   table   state             time   lag     rows
  7    split  orders  copying (paused)  1m05s  2.0 kB  50/100  #######......
    blocked by pid 42 (idle in transaction)

Held change streams
  feed on node 0 has waited 1h01m for feed on node 1 (job 6)

Table items: 2 shards, size 4.0 kB, skew 1.50
  shard  node  size
  2      0     3.0 kB  ##############################
  1      0     1.0 kB  ##########....................

Table orders: 2 shards, size >= 0 B, 1 not measured
  shard  node  size
  4      0     0 B
  3      1     unknown
)");
}

TEST(StatusText, ShowsTheEndsOfALargeTable) {
  Status status;
  Table& table = status.tables.emplace_back();
  for (int id = 1; id <= 4096; ++id) table.shards.push_back({ShardId{id}, NodeId{0}, id});
  const std::string text = as_text(status, 80);
  EXPECT_LT(std::ranges::count(text, '\n'), 20);
  EXPECT_THAT(text, testing::ContainsRegex("\n  4096 .*\\.\\.\\. 4088 more.*\n  1 "));
}

TEST(StatusText, FitsEveryWidthAndLosesNoText) {
  Status status = troubled_cluster();
  status.tables[0].name = "注文注文注文注文注文注文注文注文注文注文";
  status.jobs[0].rows_copied = 150;
  const auto without_layout = [&](int width) {
    std::string text = as_text(status, width);
    std::erase_if(text, [](char each) { return std::string_view(" \n#.").find(each) < 4; });
    return text;
  };
  for (int width = 16; width <= 100; ++width) {
    std::istringstream lines(as_text(status, width));
    for (std::string line; std::getline(lines, line);) ASSERT_LE(width_of(line), width) << line;
    ASSERT_EQ(without_layout(width), without_layout(1000));
  }
  EXPECT_EQ(width_of("注e\u0301"), 3);
}

TEST(StatusText, SpellsOutControlCharacters) {
  Status status = troubled_cluster();
  status.jobs[0].table = status.jobs[0].error = status.tables[0].name = "a\x1b[2J\r\u009b\u2028";
  const std::string text = as_text(status, 200);
  EXPECT_THAT(text, HasSubstr(R"(Table a\x1b[2J\x0d\x9b\u2028:)"));
  EXPECT_TRUE(std::ranges::all_of(
      text, [](char each) { return each == '\n' || (each >= ' ' && each <= '~'); }));
}

TEST(StatusJson, HasNullForWhatIsUnknown) {
  EXPECT_THAT(as_json(troubled_cluster()),
              HasSubstr(R"({"table_name":"orders","size":null,"skew":null,"shards":[)"
                        R"({"shard_id":3,"node_id":1,"size":null},)"));
}

TEST(StatusJson, IsValidWhateverTheBytes) {
  EXPECT_EQ(as_json(Error(sqlstate::kInternal, "{}", "é\"\n\xff\xc0\x80\xed\xa0\x80\xe6")),
            "{\"error\":\"é\\\"\\n\uFFFD\uFFFD\uFFFD\uFFFD\uFFFD\uFFFD\uFFFD\"}\n");
}

}  // namespace
}  // namespace cleave::status
