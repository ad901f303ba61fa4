#pragma once

// The locks that keep inserts, senders, DDL and a restore out of each other's way.

#include "extension/queue/batch.h"

namespace cleave::extension {

// Each tree of partitions has a gate. A transaction that queues rows holds it open until it ends,
// and DDL closes it. Nobody waits at a closed gate to insert: those rows go the direct way.
bool try_to_pass_gate(Oid table);
void pass_gate(Oid table);

// Waits for the transactions that have queued rows. Stays closed until this one ends.
void close_gates(const std::set<Oid>& tables);

// The same for a statement that commits along the way. An abort opens them too.
void run_behind_closed_gates(const std::set<Oid>& tables, const std::function<void()>& statement);

// Whoever delivers a lane holds it and its table, until the transaction ends. The table comes
// first, so DDL that has locked it never finds a batch taken. Returns false if the lane is taken.
bool try_to_lock_lane(Lane lane);
// Holds neither of the two while it waits for the other.
void lock_lane_and_table(Lane lane);

// A restore may yet truncate a table or build its keys, so the batches that it brings wait until
// its session ends. They are in the coordinator's lanes, where nothing else is queued.
void hold_restored_batches();
void release_restored_batches();
bool awaits_end_of_restore(Lane lane);

}  // namespace cleave::extension
