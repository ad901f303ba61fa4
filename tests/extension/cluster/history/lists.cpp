#include <set>
#include <sstream>

#include "extension/cluster/history/workloads.h"

namespace cleave::test::history::lists {
namespace {

// Only a few lists are in use at a time, so that transactions meet and the lists stay short.
constexpr int kLists = 200;
constexpr int kInUse = 8;
constexpr int kTicksPerList = 100;

std::vector<int> choose_keys(Client& client, int count) {
  const Tick first = client.record().clock / kTicksPerList;
  std::set<int> keys;
  while (std::ssize(keys) < count) keys.insert((first + client.below(kInUse)) % kLists);
  return {keys.begin(), keys.end()};
}

Sql is_among(const std::vector<int>& keys) {
  return keys.size() == 1 ? sql("id = {}", keys) : sql("id IN ({})", keys);
}

// The statement is on record before it is sent, since it may take effect without an answer.
void append(Client& client, Session& session, Transaction& transaction,
            const std::vector<int>& keys) {
  Statement& statement = transaction.statements.emplace_back();
  statement.sent = ++client.record().clock;
  // Each list gets its own value.
  const int base = static_cast<int>(statement.sent) * kLists;
  for (const int key : keys) statement.appended[key] = base + key;
  if (keys.size() == 1 && client.below(3) == 0) {
    session.execute(sql(R"(INSERT INTO lists VALUES ({}, ' ' || {})
                           ON CONFLICT (id) DO UPDATE SET items = lists.items || excluded.items)",
                        keys, base + keys.front()));
    return;
  }
  // With a subquery, it is the coordinator that finds, locks and changes each row.
  session.execute(sql("UPDATE lists SET items = items || ' ' || ({} + id)::text WHERE {}",
                      client.below(4) == 0 ? sql("(SELECT {})", base) : to_sql(base),
                      is_among(keys)));
}

void read(Client& client, Session& session, Transaction& transaction) {
  const std::vector<int> keys = choose_keys(client, client.below(3) == 0 ? 1 : 2 + client.below(5));
  const Tick sent = ++client.record().clock;
  const Sql query = sql("{} WHERE {}", all(), is_among(keys));
  const Rows rows = session.query(query);
  const Statement& statement =
      transaction.statements.emplace_back(Statement{.read = from(rows), .sent = sent});
  if (rows.size() != keys.size() || statement.read.size() != keys.size()) {
    client.report("a list is not one row",
                  fmt::format("{} rows from {}", rows.size(), query.text()));
  }
}

void run_several(Client& client, Session& session, Transaction& transaction) {
  for (const int key : choose_keys(client, 1 + client.below(2))) {
    if (client.below(2) == 0) read(client, session, transaction);
    for (int times = client.below(5); times > 0; times -= 3) {
      append(client, session, transaction, {key});
    }
    if (client.below(10) == 0) {
      // Nobody may ever see this value, which is on no record.
      session.execute(
          sql("SAVEPOINT s; UPDATE lists SET items = items || ' -1' WHERE id = {};"
              " ROLLBACK TO s",
              key));
      // If it was the first, it has taken the snapshot, at a time that is on no record either.
      if (transaction.statements.empty()) transaction.statements.emplace_back();
    }
  }
  if (client.below(2) == 0) read(client, session, transaction);
}

}  // namespace

Sql create() { return sql("CREATE TABLE lists (id int PRIMARY KEY, items text)"); }

Sql reset() {
  return sql("DELETE FROM lists; INSERT INTO lists SELECT generate_series(0, {}), ''", kLists - 1);
}

Sql all() { return sql("SELECT id, items FROM lists"); }

Lists from(const Rows& rows) {
  Lists lists;
  for (const Row& row : rows) {
    std::istringstream items(row.get<std::string>(1));
    List& list = lists[row.get<int>(0)];
    list.clear();
    for (int value = 0; items >> value;) list.push_back(value);
  }
  return lists;
}

void transact(Client& client) {
  Transaction transaction;
  const int kind = client.below(4);
  if (kind == 0) {
    transaction.fate = client.alone([&](Session& session) { read(client, session, transaction); });
  } else if (kind == 1) {
    transaction.fate = client.alone([&](Session& session) {
      append(client, session, transaction, choose_keys(client, 1 + client.below(2)));
    });
  } else {
    transaction.fate =
        client.in_block([&](Session& session) { run_several(client, session, transaction); });
  }
  transaction.ended = ++client.record().clock;
  if (transaction.statements.empty()) return;
  const std::scoped_lock lock(client.record().mutex);
  client.record().transactions.push_back(std::move(transaction));
}

}  // namespace cleave::test::history::lists
