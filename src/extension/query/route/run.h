#pragma once

#include <deque>

#include "extension/cluster/request/cursor.h"
#include "extension/query/route/placement.h"
#include "extension/query/route/route.h"

namespace cleave::extension {

// One execution of a route.
class RouteRun {
 public:
  explicit RouteRun(CustomScanState* state);

  // False after the last row. Values are allocated in the current memory context.
  bool next(TupleTableSlot* row);
  void restart();
  void explain(ExplainState* output);

 private:
  void start();
  // Empty unless the route has a key, or an array of them.
  std::vector<RowHash> hashes_of(std::optional<Datum> key) const;
  // Positions in the placement.
  std::vector<std::size_t> shards_for(std::optional<Datum> key) const;
  void track_conflicts(std::optional<Datum> key) const;
  Sql text_for(std::size_t shard) const;
  void send(std::size_t shard, RemoteCursor::Commit commit);
  void count_written(std::size_t shard, std::uint64_t rows) const;
  LOCKMODE lock_mode() const;

  EState* query_;
  Route route_;
  // One for each of the route's tables.
  std::vector<std::shared_ptr<const Placement>> placements_;
  std::vector<ExprState*> expressions_;
  ExprContext* parameter_context_;
  RowValues parameters_;
  RowValues row_;
  RemoteQuery remote_;

  // Empty before the start.
  std::vector<std::size_t> shards_;
  std::size_t finished_ = 0;
  // For the shards that follow those which are finished.
  std::deque<RemoteCursor> cursors_;
};

}  // namespace cleave::extension
