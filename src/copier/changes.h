#pragma once

#include "copier/task.h"
#include "load/table_loader.h"
#include "pq/replication.h"

namespace cleave::copier {

// One node's pgoutput stream, made fit for merging: it introduces each table to the loader, keys a
// table with a full identity by its primary key, and fills in the values that an old row gives.
class Changes final : public pq::ChangeSource {
 public:
  Changes(const Task& task, Session& target, pq::ChangeSource& stream, load::TableLoader& loader);

  std::optional<Event> read(Deadline deadline) override;
  void confirm(Lsn position) override { stream_.confirm(position); }
  void ask_position() override;

 private:
  std::string_view describe(std::string_view message);
  std::string_view complete(std::string_view message);

  const Task& task_;
  pq::ChangeSource& stream_;
  load::TableLoader& loader_;
  std::vector<bool> had_rows_;
  // A batch must not hold changes under two keys of one table.
  std::map<RelationId, std::string> descriptions_;
  Ticker asking_{Milliseconds{100}};
  std::string rewritten_;
};

}  // namespace cleave::copier
