#pragma once

#include "core/pq/replication.h"
#include "tools/copier/applier.h"
#include "tools/copier/partition_audit.h"

namespace cleave::copier {

// One node's pgoutput stream, made fit for merging: it introduces each table to the applier, keys a
// table with a full identity by its primary key, and fills in the values that an old row gives.
class Changes final : public pq::ChangeSource {
 public:
  // `node` is a session on the server of the stream. Only the coordinator has an `audit`.
  Changes(const Task& task, Session& node, pq::ChangeSource& stream, Applier& applier,
          PartitionAudit* audit);

  std::optional<Event> read(Deadline deadline) override;
  void confirm(Lsn position) override { stream_.confirm(std::min(position, applier_.stored())); }
  void ask_position() override;

 private:
  std::string_view describe(std::string_view message);
  std::set<std::string> primary_key(const Table& table);
  std::string_view complete(std::string_view message);

  const Task& task_;
  Session& node_;
  pq::ChangeSource& stream_;
  Applier& applier_;
  PartitionAudit* audit_;
  // A batch must not hold changes under two keys of one table.
  std::map<RelationId, std::string> descriptions_;
  // Those with a full identity that were first described without a primary key.
  std::set<RelationId> keyless_;
  Ticker asking_{Milliseconds{100}};
  std::string rewritten_;
};

}  // namespace cleave::copier
