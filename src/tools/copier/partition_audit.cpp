#include "tools/copier/partition_audit.h"

#include <algorithm>
#include <sstream>

#include "core/change/details.h"
#include "core/change/message.h"
#include "tools/copier/position.h"

namespace cleave::copier {
namespace {

constexpr Milliseconds kPeriod{2000};
constexpr Milliseconds kDrainPeriod{200};
// Counting gets at most this share of the time.
constexpr int kShare = 10;
constexpr std::size_t kLatestTransactions = 1U << 14U;

bool is_mention(const std::string& fact) { return fact.ends_with(' '); }

// A mention holds while its partition is attached.
bool holds_in(const PartitionLayout& layout, const std::string& fact) {
  if (!is_mention(fact)) return layout.facts.contains(fact);
  const auto next = layout.facts.lower_bound(fact);
  return next != layout.facts.end() && next->starts_with(fact);
}

}  // namespace

// The stream's ids have no epoch.
PartitionAudit::Snapshot::Snapshot(std::string text) {
  std::ranges::replace_if(
      text, [](char letter) { return letter == ':' || letter == ','; }, ' ');
  std::istringstream numbers(text);
  std::uint64_t xid = 0;
  numbers >> xid >> xid;
  end = static_cast<std::uint32_t>(xid);
  while (numbers >> xid) running.insert(static_cast<std::uint32_t>(xid));
}

bool PartitionAudit::Snapshot::sees(std::uint32_t xid) const {
  return static_cast<std::int32_t>(xid - end) < 0 && !running.contains(xid);
}

PartitionAudit::PartitionAudit(const Task& task, Session& coordinator, Session& target,
                               Applier& applier, pq::Waiter& waiter)
    : task_(task), coordinator_(coordinator), target_(target), applier_(applier), waiter_(waiter) {}

void PartitionAudit::note_table(RelationId relation, int number) {
  last_described_ = numbers_[relation] = number;
}

void PartitionAudit::note_partition(RelationId relation) {
  if (last_described_) record_mention(task_, target_, *last_described_, relation);
}

void PartitionAudit::note(std::string_view message) {
  if (message.starts_with('B')) {
    if (xids_.size() == kLatestTransactions) xids_.pop_front();
    xids_.push_back(change::transaction_details(message).xid);
  }
  if (counts_.empty()) return;
  const change::Message parsed = change::parse_message(message);
  if (const auto* insert = std::get_if<change::Insert>(&parsed)) {
    if (Count* count = count_of(insert->relation)) ++count->target_rows;
  } else if (const auto* removal = std::get_if<change::Delete>(&parsed)) {
    if (Count* count = count_of(removal->relation)) --count->target_rows;
  } else if (const auto* truncate = std::get_if<change::Truncate>(&parsed)) {
    for (const RelationId relation : truncate->relations) {
      if (Count* count = count_of(relation)) count->target_rows = 0;
    }
  }
}

// The count that the open transaction's changes to the relation belong in, if any.
PartitionAudit::Count* PartitionAudit::count_of(RelationId relation) {
  const auto number = numbers_.find(relation);
  const auto found = number == numbers_.end() ? counts_.end() : counts_.find(number->second);
  const bool belongs = found != counts_.end() && found->second.snapshot.sees(xids_.back());
  return belongs ? &found->second : nullptr;
}

void PartitionAudit::step(Lsn loaded) {
  if (counts_.empty() && grown_.empty()) {
    const Deadline began = Clock::now();
    if (began < next_look_) return;
    begin();
    next_look_ = after(std::max<Duration>(task_.options.drain ? kDrainPeriod : kPeriod,
                                          (Clock::now() - began) * kShare));
  } else if (streams_have_passed(loaded)) {
    const std::vector<Facts> recorded = recorded_layouts(task_, target_);
    for (const auto& [number, count] : counts_) conclude(number, count, recorded[number]);
    for (const auto& [number, facts] : grown_) {
      if (std::ranges::none_of(recorded[number], is_mention))
        record_layout(task_, target_, number, facts);
    }
    counts_.clear();
    grown_.clear();
  }
}

void PartitionAudit::begin() {
  const std::vector<Facts> recorded = recorded_layouts(task_, target_);
  const std::vector<PartitionLayout> layouts = read_layouts(task_, coordinator_, waiter_);
  for (int number = 0; number < std::ssize(layouts); ++number) {
    if (layouts[number].facts == recorded[number]) continue;
    try {
      examine(number, layouts[number], recorded[number]);
    } catch (const Error& error) {
      // A partition was dropped just now, which the next look will show.
      if (error.state() != sqlstate::kUndefinedTable) throw;
    }
  }
  if (counts_.empty() && grown_.empty()) return;
  // A snapshot does not cover TRUNCATE, nor which partitions are read.
  const std::vector<PartitionLayout> later = read_layouts(task_, coordinator_, waiter_);
  std::erase_if(counts_, [&](const auto& entry) {
    return entry.second.layout.facts != later[entry.first].facts;
  });
  ends_.clear();
  for (const auto& [node, address] : task_.source_nodes(coordinator_)) {
    stream::LazySession session(address, waiter_);
    ends_[node] = stream::drain_point(session);
  }
}

void PartitionAudit::examine(int number, const PartitionLayout& layout, const Facts& recorded) {
  const bool lost = !std::ranges::all_of(
      recorded, [&](const std::string& fact) { return holds_in(layout, fact); });
  std::vector<PartitionLayout::Member> added = layout.members;
  std::erase_if(added, [&](const PartitionLayout::Member& member) {
    return recorded.contains(member.attachment.empty() ? member.file : member.attachment);
  });
  if (!layout.has_remote_shards) {
    if (!lost && std::ranges::none_of(recorded, is_mention) && never_written(added)) {
      grown_[number] = layout.facts;
      return;
    }
    // As many rows may have come as have gone.
    for (const PartitionLayout::Member& member : added) {
      if (!lost || member.attachment.empty() || !came_with_rows(member)) continue;
      throw unfollowed(number).with_detail("{} was attached with rows. The target is at {}.",
                                           shown(member.name), applier_.stored().text());
    }
  }
  const Row row = coordinator_.row(
      sql("SELECT (SELECT count(*) FROM {}), pg_current_snapshot()", task_.tables[number].source));
  const Snapshot snapshot(row.get<std::string>(1));
  if (!std::ranges::all_of(xids_, [&](std::uint32_t xid) { return snapshot.sees(xid); })) return;
  counts_.emplace(number, Count{layout, recorded, snapshot, row.get<std::int64_t>(0),
                                applier_.own_rows(number)});
}

// A relation's first file has the relation's own number.
bool PartitionAudit::never_written(const std::vector<PartitionLayout::Member>& members) {
  return std::ranges::all_of(members, [&](const PartitionLayout::Member& member) {
    return coordinator_.value<bool>(
        sql("SELECT count(*) > 0 FROM pg_class WHERE oid = {} AND relfilenode IN (0, oid)"
            " AND pg_relation_size(oid) = 0",
            member.relation));
  });
}

bool PartitionAudit::came_with_rows(const PartitionLayout::Member& partition) {
  return coordinator_.value<bool>(
      sql("SELECT EXISTS (SELECT FROM {} r, pg_inherits i WHERE inhrelid = {} AND (age(r.xmin) >"
          " age(i.xmin) OR r.xmin = i.xmin AND r.cmin::text::int8 < i.cmin::text::int8))",
          partition.name, partition.relation));
}

bool PartitionAudit::streams_have_passed(Lsn loaded) {
  if (loaded < ends_.at(kCoordinator)) return false;
  const stream::Nodes nodes = task_.source_nodes(coordinator_);
  return std::ranges::all_of(ends_, [&](const auto& end) {
    return end.first == kCoordinator || !nodes.contains(end.first) ||
           read_position(task_, end.first, target_).stored >= end.second;
  });
}

void PartitionAudit::conclude(int number, const Count& count, const Facts& recorded) {
  // No snapshot spans nodes, so there only a table at rest can be compared.
  const bool one_node = ends_.size() == 1 ||
                        (!count.layout.has_remote_shards && count.target_rows == count.source_rows);
  const std::int64_t rows = one_node ? count.target_rows : applier_.own_rows(number);
  if (rows != count.source_rows) {
    const Sql at_rest =
        sql("SELECT count(*) = {} FROM {}", count.source_rows, task_.tables[number].source);
    if (!one_node && !task_.options.drain && !coordinator_.value<bool>(at_rest)) return;
    throw unfollowed(number)
        .with_detail("It has {} rows, and its changes up to {} account for {}.", count.source_rows,
                     applier_.stored().text(), rows)
        .with_hint("{}{}", one_node ? "" : "If it is being written, run again when it is not. ",
                   kStartOverHint);
  }
  // What was mentioned since the count may be of a transaction that it did not see.
  Facts facts = count.layout.facts;
  for (const std::string& fact : recorded) {
    if (is_mention(fact) && !holds_in(count.layout, fact) && !count.recorded.contains(fact))
      facts.insert(fact);
  }
  record_layout(task_, target_, number, facts);
}

Error PartitionAudit::unfollowed(int number) const {
  return Error(sqlstate::kWrongState,
               "a partition of {} was truncated, attached, detached or dropped, which sends no "
               "changes",
               shown(task_.tables[number].source))
      .with_hint("{}", kStartOverHint);
}

}  // namespace cleave::copier
