#include "extension/reshard/rows/relay.h"

#include <deque>

#include "core/change/net_change.h"
#include "extension/cluster/request/command.h"
#include "extension/pg/names.h"
#include "extension/pg/tuple/codec.h"
#include "extension/reshard/rows/apply.h"
#include "extension/reshard/rows/target_finder.h"

extern "C" {
#include "utils/builtins.h"
}

namespace cleave::extension {
namespace {

using change::NetChange;
using change::Place;
using change::Tuple;

class TupleTargets {
 public:
  // The table itself is locked during the last batch.
  TupleTargets(const PlannedTable& table, Oid source)
      : TupleTargets(
            table, source,
            OpenRelation::briefly(table.targets.front().relation, AccessShareLock)->rd_att) {}

  const Target& target_of(Tuple tuple) const {
    arena_.reset();
    const AllocateIn in_arena(arena_);
    std::optional<Datum> key;
    if (finder_.column()) key = codec_.read_column(tuple, *finder_.column());
    return table_->targets[pg_call([&] { return finder_.find(key); })];
  }

 private:
  TupleTargets(const PlannedTable& table, Oid source, TupleDesc columns)
      : table_(&table), codec_(columns), finder_(table, source, columns) {}

  const PlannedTable* table_;
  RowCodec codec_;
  TargetFinder finder_;
  Arena arena_;
};

std::string from_hex(std::string_view text) {
  std::string bytes(text.size() / 2, '\0');
  pg_call(hex_decode, text.data(), text.size(), bytes.data());
  return bytes;
}

class Relay {
 public:
  Relay(JobId job, NodeId from) : job_(job), from_(from), plan_(plan_of(job)) {
    for (const PlannedTable& table : *plan_) {
      for (const Source& source : table.sources) tables_[source.known_as] = &table;
    }
  }

  void relay(std::string_view batch) {
    change::NetChangeReader changes(batch);
    empty(changes.emptied());
    while (const std::optional<NetChange> change = changes.next()) route(*change);
    owner_.reset();

    std::vector<Reply> replies;
    for (auto& [node, part] : parts_) {
      if (node == kCoordinator) continue;
      replies.push_back(NodeSession(node).start(
          sql("SELECT cleave_internal.apply_here({}, {}, $1)", job_, from_), part.encode()));
    }
    if (parts_.contains(kCoordinator))
      apply_batch(*plan_, parts_[kCoordinator].encode(), Encoding::portable);
    for (const Reply& reply : replies) reply.wait();
  }

 private:
  struct Part {
    std::vector<RelationId> emptied;
    std::vector<NetChange> changes;

    std::string encode() {
      change::sort_for_applying(changes);
      change::NetChangeWriter writer(emptied, 0);
      for (const NetChange& change : changes) writer.add(change);
      return std::move(writer).finish();
    }
  };

  void empty(const std::vector<RelationId>& sources) {
    std::map<const PlannedTable*, std::size_t> counts;
    for (const RelationId source : sources) ++counts[tables_.at(source)];
    for (const auto& [table, count] : counts) {
      // The targets hold the rows of other sources too, and nothing tells them apart.
      if (count != table->sources.size()) {
        throw Error(sqlstate::kStartOver, "shards of \"{}\" were truncated during the job",
                    relation_name(table->table));
      }
      for (const Target& target : table->targets)
        parts_[target.node].emptied.push_back(portable_id(target));
    }
  }

  // Reading a key can run the checks of a domain inside it.
  const TupleTargets& router_for(RelationId source) {
    const PlannedTable& table = *tables_.at(source);
    if (std::exchange(acting_for_, &table) != &table) {
      owner_.reset();
      owner_.emplace(relation_owner(table.table), table.search_path);
    }
    return finders_.try_emplace(source, table, source.value()).first->second;
  }

  void route(NetChange change) {
    auto& [before, after, copies] = change;
    const Target* from = before ? &router_for(before->relation).target_of(before->tuple) : nullptr;
    const Target* to = after ? &router_for(after->relation).target_of(after->tuple) : nullptr;
    if (from != nullptr) before->relation = portable_id(*from);
    if (to != nullptr) after->relation = portable_id(*to);
    if (from == nullptr || to == nullptr || from->node == to->node) {
      return parts_[(from != nullptr ? from : to)->node].changes.push_back(change);
    }
    if (after->tuple.has_unchanged()) after->tuple = completed(after->tuple, from->node, *before);
    parts_[from->node].changes.push_back({before, std::nullopt});
    parts_[to->node].changes.push_back({std::nullopt, after});
  }

  // A row that leaves a node takes along the values that its change lacks.
  Tuple completed(Tuple row, NodeId node, const Place& old) {
    const std::string stored =
        node == kCoordinator
            ? read_target_row(*plan_, old)
            : from_hex(NodeSession::rows_of(
                           NodeSession(node).start(
                               sql("SELECT encode(cleave_internal.read_row({}, {}, {}, $1), 'hex')",
                                   job_, from_, old.relation),
                               old.tuple.bytes()))
                           .at(0)
                           .get<std::string>(0));
    return Tuple{completed_rows_.emplace_back(row.completed_from(Tuple{stored}))};
  }

  JobId job_;
  NodeId from_;
  std::shared_ptr<const Plan> plan_;
  std::map<RelationId, const PlannedTable*> tables_;
  std::map<RelationId, TupleTargets> finders_;
  std::map<NodeId, Part> parts_;
  std::deque<std::string> completed_rows_;
  const PlannedTable* acting_for_ = nullptr;
  std::optional<ActAs> owner_;
};

}  // namespace

void relay_batch(JobId job, NodeId from, std::string_view batch) { Relay(job, from).relay(batch); }

}  // namespace cleave::extension
