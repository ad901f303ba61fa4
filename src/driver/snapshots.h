#pragma once

// An exported snapshot dies with its connection. So the slot that it belongs to keeps the rows that
// it sees, the catalog keeps what it consists of, and each attempt exports it anew.

#include <map>

#include "driver/run.h"

namespace cleave::driver {

// A snapshot on each node with sources, for as long as this object lives.
class Snapshots {
 public:
  // Those that keep_snapshots() has kept; empty if it has not.
  static std::optional<Snapshots> kept(Run& run);
  // New ones, each at a position that the job has yet to pass.
  static Snapshots current(Run& run);

  // Of current() ones: each sees the transactions that commit before its position.
  const std::map<NodeId, Lsn>& positions() const { return positions_; }

  // The query, in a transaction of the coordinator's that reads the node under its snapshot.
  Sql reading(NodeId node, const Sql& query) const;
  // Runs work that uses them. If it fails because one was lost, that is the error.
  void lend_to(const std::function<void()>& work);

 private:
  std::map<NodeId, pq::Connection> holders_;
  std::map<NodeId, Text> names_;
  std::map<NodeId, Lsn> positions_;
};

// Makes the job's slots, and records their snapshots together with the sources' files.
void keep_snapshots(Run& run);
// Lets VACUUM have the rows that only they see.
void release_kept_snapshots(Run& run);

}  // namespace cleave::driver
