#pragma once

#include <functional>
#include <map>

#include "core/load/loader.h"
#include "core/load/table_writer.h"

namespace cleave::load {

// Loads merged batches of text values into ordinary tables. The server needs no extension.
// A row stays in its relation. After an error the loader and its connection are of no further use.
class TableLoader final : public Loader {
 public:
  // `store` gives the statement that records a position. The caller sets up the session: value
  // formats, and whether triggers fire.
  TableLoader(pq::Connection& connection, pq::Waiter& waiter, std::function<Sql(Lsn)> store);

  void describe(RelationId relation, TargetTable table);

  // Applies a batch in NetChangeWriter's encoding, in a transaction that stays open.
  void apply(const std::string& batch);
  // Commits what was applied together with the statement, for positions of any kind.
  void commit(const Sql& store_position);

  void load(const std::string& batch, std::optional<Lsn> position) override;
  bool settle(Deadline /*deadline*/) override { return true; }

 private:
  const TargetTable& table_of(RelationId relation) const;

  pq::Connection& connection_;
  pq::Waiter& waiter_;
  std::function<Sql(Lsn)> store_;
  std::map<RelationId, TargetTable> tables_;
  bool in_transaction_ = false;
};

}  // namespace cleave::load
