#pragma once

// A database with every kind of table. Each has a plain twin in the schema `plain`, which the same
// transactions change, so a copy that is of one moment has equal twins.

#include <string>

#include "core/base/session.h"

namespace cleave::test {

// `countries` is a reference table, `customers` and `orders` are colocated, and `events` is random.
void create_shop(Session& session);

// One transaction, without BEGIN and COMMIT. It adds a customer, and gives it a new order and an
// old one, which may move between nodes. Each round must have another number.
Sql trade(int round);

// Queues that many rows for `events`, and adds them to its twin.
void queue_events(Session& session, int rows);

// The rows by which the twins differ.
std::string differences_in_shop(Session& session);

// Every table's kind, key, group and shards, but not where they are.
std::string distribution_of_shop(Session& session);

}  // namespace cleave::test
