#pragma once

#include "extension/cluster/history/client.h"

namespace cleave::test::history {

// Money moves between the rows of `accounts`, and rows between its shards. Every total is the same.
namespace bank {
Sql create();
Sql reset();
void transact(Client& client);
// What is wrong with the rows of `SELECT count(*), sum(balance)`, each over a part of the table.
std::optional<std::string> fault_of_totals(const Rows& parts);
Sql total();
}  // namespace bank

// Appends to the rows of `lists` and reads them, for anomalies_in().
namespace lists {
Sql create();
Sql reset();
void transact(Client& client);
Sql all();
Lists from(const Rows& rows);
}  // namespace lists

}  // namespace cleave::test::history
