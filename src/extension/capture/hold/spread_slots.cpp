#include "extension/capture/hold/spread_slots.h"

#include "extension/cluster/node/nodes.h"
#include "extension/pg/scope.h"
#include "extension/pg/spi.h"

extern "C" {
#include "access/xact.h"
#include "replication/slot.h"
}

namespace cleave::extension {
namespace {

constexpr const char* kApplication = "cleave slots";

// A name, a plugin, whether it decodes prepared transactions, and whether standbys keep it.
Rows own_slots(const Sql& names) {
  return catalog_session().query(
      sql("SELECT slot_name, plugin, two_phase, to_jsonb(s) @> jsonb_build_object('failover', true)"
          " FROM pg_replication_slots s"
          " WHERE database = current_database() AND NOT temporary AND slot_name IN ({})",
          names));
}

void create(const ClusterNode& node, const Rows& slots) {
  if (slots.empty()) return;
  pq::Connection worker = connect_to(node, kApplication);
  for (const Row& slot : slots) {
    const Text name{slot.get<std::string>(0)};
    const Text plugin{slot.get<std::string>(1)};
    try {
      worker.execute(
          sql("SELECT pg_create_logical_replication_slot({}, {}, false, {}{}) WHERE NOT EXISTS "
              "(SELECT FROM"
              " pg_replication_slots WHERE (slot_name, plugin, database) = ({}, {}, "
              "current_database()))",
              name, plugin, slot.get<bool>(2), slot.get<bool>(3) ? sql(", true") : Sql{}, name,
              plugin));
    } catch (const Error& error) {
      throw Error(error.state(), "cannot create slot \"{}\" on {}", name.value, node.title())
          .with_detail("{}", error.message())
          .with_hint("{}", error.hint());
    }
  }
}

Sql drop_statement(const Text& name) {
  return sql(
      "SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots"
      " WHERE slot_name = {} AND database = current_database() AND plugin <> 'cleave'",
      name);
}

Rows spread_slots() { return own_slots(sql("TABLE cleave_internal.spread_slot")); }

void begin(const char* action) {
  require_coordinator(action);
  pg_call(CheckSlotPermissions);
  // A new slot waits for every transaction that has written, so it would wait for this one.
  if (pg_call(IsTransactionBlock) || pg_call(IsSubTransaction)) {
    throw Error(sqlstate::kActiveTransaction, "{} cannot run inside a transaction block", action);
  }
  lock_node_list();
}

}  // namespace

void spread_slot(const std::string& name) {
  begin("spread_slot()");
  const Rows slot = own_slots(to_sql(Text{name}));
  if (slot.empty() || slot.front().get<std::string>(1) == "cleave") {
    throw Error(sqlstate::kUndefinedObject, "this database has no lasting logical slot \"{}\"",
                name)
        .with_hint("Create it first, with pg_create_logical_replication_slot().");
  }
  for (const ClusterNode& node : worker_nodes()) create(node, slot);
  const InternalWrites internal;
  catalog_session().execute(sql(
      "INSERT INTO cleave_internal.spread_slot VALUES ({}) ON CONFLICT DO NOTHING", Text{name}));
}

void drop_slot_everywhere(const std::string& name) {
  begin("drop_slot()");
  bool found = false;
  for (const ClusterNode& node : worker_nodes()) {
    found |= !connect_to(node, kApplication).query(drop_statement({name})).empty();
  }
  found |= !catalog_session().query(drop_statement({name})).empty();
  const InternalWrites internal;
  // The record outlasts slots that were dropped one by one.
  const Sql forget =
      sql("DELETE FROM cleave_internal.spread_slot WHERE slot_name = {} RETURNING 1", Text{name});
  found |= !catalog_session().query(forget).empty();
  if (!found) throw Error(sqlstate::kUndefinedObject, "no node has a logical slot \"{}\"", name);
}

void give_spread_slots(const ClusterNode& node) { create(node, spread_slots()); }

// The client's connection is ended, because it cannot know yet that the node is leaving.
void take_spread_slots(const ClusterNode& node) {
  constexpr int kTries = 5;
  for (const Row& slot : spread_slots()) {
    const Text name{slot.get<std::string>(0)};
    pq::Connection worker = connect_to(node, kApplication);
    for (int tries = 1;; ++tries) {
      try {
        worker.execute(
            sql("SELECT pg_terminate_backend(active_pid, 5000) FROM pg_replication_slots"
                " WHERE slot_name = {} AND database = current_database(); {}",
                name, drop_statement(name)));
        break;
      } catch (const Error& error) {
        if (error.state() != sqlstate::kInUse || tries == kTries) throw;
      }
    }
  }
}

}  // namespace cleave::extension
