// Random writes, merged into batches that are cut at random places, must leave a replica with the
// rows that the writes left one by one.

#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <set>

#include "core/change/net_change.h"
#include "unit/core/merge.h"
#include "unit/core/pgoutput.h"

namespace cleave::test::pgoutput {
namespace {

// Rows are (key, small value, large value). Few keys and values make rows meet often.
using Rows = std::multiset<std::pair<RelationId, Cells>>;
constexpr unsigned kKeys = 9;
constexpr unsigned kShards = 3;

// Two tables of three shards each, so that a truncate leaves some relations alone.
struct Table {
  std::uint32_t first_shard;
  bool keyed;

  RelationId shard_for(const Cells& row) const {
    return RelationId{first_shard + static_cast<std::uint32_t>(std::stoul(row[0])) % kShards};
  }
  bool has(RelationId shard) const { return shard.value() - first_shard < kShards; }
  Cells identity_of(const Cells& row) const { return keyed ? Cells{row[0], kNull, kNull} : row; }
};
constexpr Table kKeyed{10, true};
constexpr Table kKeyless{20, false};

// Changes its own rows, and gives the batch what the split decoder would send.
class Source {
 public:
  Source(unsigned seed, change::ChangeBatch& batch) : random_(seed), batch_(&batch) {
    for (const Table& table : {kKeyed, kKeyless}) {
      for (const RelationId shard : shards_of(table)) {
        merge(batch, describe(shard, table.keyed ? 'd' : 'f', {true, false, false}));
      }
    }
  }

  const Rows& rows() const { return rows_; }
  unsigned below(std::size_t limit) { return random_() % limit; }

  void write() {
    const Table& table = below(3) == 0 ? kKeyless : kKeyed;
    const std::vector<Cells> present = rows_of(table);
    const unsigned choice = below(100);
    if (choice < 30 || present.empty()) return add(table, random_row());
    const Cells& row = present[below(present.size())];
    if (choice < 45) return remove(table, row);
    if (choice < 65) return change(table, row, row[0]);
    if (choice < 85) return change(table, row, random_row()[0]);
    if (choice < 99) return swap_keys(table, row, present[below(present.size())]);
    std::erase_if(rows_, [&](const auto& entry) { return table.has(entry.first); });
    merge(*batch_, truncate(shards_of(table)));
  }

 private:
  static std::vector<RelationId> shards_of(const Table& table) {
    std::vector<RelationId> shards(kShards);
    for (unsigned at = 0; at < kShards; ++at) shards[at] = RelationId{table.first_shard + at};
    return shards;
  }

  std::vector<Cells> rows_of(const Table& table) const {
    std::vector<Cells> found;
    for (const auto& [shard, row] : rows_) {
      if (table.has(shard)) found.push_back(row);
    }
    return found;
  }

  Cells random_row() {
    return {std::to_string(below(kKeys)), below(2) == 0 ? kNull : "small",
            std::string(std::size_t{100} * below(3), 'x')};
  }

  std::optional<Cells> holder_of(const Table& table, const std::string& key) const {
    for (const Cells& row : rows_of(table)) {
      if (table.keyed && row[0] == key) return row;
    }
    return std::nullopt;
  }

  void add(const Table& table, Cells row) {
    if (holder_of(table, row[0])) return;
    if (table.keyed) row[2] += std::to_string(++version_);
    rows_.emplace(table.shard_for(row), row);
    merge(*batch_, insert(table.shard_for(row), row));
  }

  void remove(const Table& table, const Cells& row) {
    rows_.erase(rows_.find({table.shard_for(row), row}));
    merge(*batch_, erase(table.shard_for(row), table.identity_of(row)));
  }

  void change(const Table& table, const Cells& old, const std::string& key) {
    if (key != old[0] && holder_of(table, key)) return;
    Cells row = random_row();
    row[0] = key;
    Cells sent = row;
    if (table.keyed && below(3) != 0) {
      row[2] = old[2];
      sent[2] = kUnchanged;
    }
    const RelationId from = table.shard_for(old);
    const RelationId to = table.shard_for(row);
    rows_.erase(rows_.find({from, old}));
    rows_.emplace(to, row);
    if (from != to) {
      merge(*batch_, erase(from, table.identity_of(old)));
      merge(*batch_, insert(to, sent));
    } else if (table.keyed && key == old[0]) {
      merge(*batch_, update(to, sent));
    } else {
      merge(*batch_, update(to, table.identity_of(old), sent));
    }
  }

  void swap_keys(const Table& table, const Cells& one, const Cells& other) {
    if (!table.keyed || one == other) return;
    const std::string spare = std::to_string(kKeys + below(kShards));
    change(table, one, spare);
    change(table, other, one[0]);
    if (const auto parked = holder_of(table, spare)) change(table, *parked, other[0]);
  }

  std::mt19937 random_;
  change::ChangeBatch* batch_;
  Rows rows_;
  int version_ = 0;
};

// Takes the row that a change starts from out of `rows`.
Cells extract(Rows& rows, const change::Place& before) {
  const Table& table = kKeyed.has(before.relation) ? kKeyed : kKeyless;
  const Cells identity = cells_of(before.tuple);
  const auto found = std::ranges::find_if(rows, [&](const auto& entry) {
    return entry.first == before.relation && table.identity_of(entry.second) == identity;
  });
  if (found == rows.end()) throw std::logic_error("a change names a row that is not there");
  return rows.extract(found).value().second;
}

// As the server does: no change sees the rows that another one of the batch writes.
void load(std::string_view batch, Rows& replica) {
  change::NetChangeReader changes(batch);
  for (const RelationId relation : changes.emptied()) {
    std::erase_if(replica, [&](const auto& entry) { return entry.first == relation; });
  }
  Rows written;
  bool new_rows_began = false;
  while (const auto change = changes.next()) {
    EXPECT_FALSE(new_rows_began && change->before);
    new_rows_began = !change->before;
    for (std::uint32_t copy = 0; copy < change->copies; ++copy) {
      const Cells old = change->before ? extract(replica, *change->before) : Cells{};
      if (!change->after) continue;
      Cells row = cells_of(change->after->tuple);
      if (row[2] == kUnchanged) row[2] = old.at(2);
      written.emplace(change->after->relation, row);
    }
  }
  replica.merge(written);
}

TEST(MergedBatches, LeaveTheSameRowsAsTheChangesOneByOne) {
  for (unsigned seed = 1; seed <= 100; ++seed) {
    SCOPED_TRACE(fmt::format("seed {}", seed));
    change::ChangeBatch batch;
    Source source(seed, batch);
    Rows replica;
    for (int step = 0; step < 400; ++step) {
      source.write();
      if (source.below(seed) != 0 || batch.empty()) continue;
      const std::size_t footprint = batch.footprint();
      const std::string merged = batch.take();
      ASSERT_LE(merged.size(), footprint);
      load(merged, replica);
      ASSERT_EQ(replica, source.rows()) << "after step " << step;
    }
    load(batch.take(), replica);
    ASSERT_EQ(replica, source.rows());
  }
}

}  // namespace
}  // namespace cleave::test::pgoutput
