#include <array>

#include "extension/cluster/history/workloads.h"

namespace cleave::test::history::bank {
namespace {

// The branch is the distribution column. Each has two accounts that stay, and the others roam.
constexpr int kBranches = 8;
constexpr int kSettled = 2 * kBranches;
constexpr int kAccounts = kSettled + 4;
constexpr int kBalance = 1000;

Sql is_account(int id) {
  return id < kSettled ? sql("branch = {} AND id = {}", id / 2, id) : sql("id = {}", id);
}

// In the order of their ids, but for a few, which may deadlock.
std::array<int, 2> two_accounts(Client& client) {
  const int first = client.below(kAccounts - 1);
  const int second = first + 1 + client.below(kAccounts - 1 - first);
  if (client.below(50) == 0) return {second, first};
  return {first, second};
}

int balance_from(Client& client, Session& session, const Sql& statement) {
  const std::vector<int> found = session.values<int>(statement);
  if (found.size() == 1) return found.front();
  client.report("an account is not one row",
                fmt::format("{} rows from {}", found.size(), statement.text()));
  throw Error(sqlstate::kSerializationFailure, "the transfer cannot go on");
}

void transfer(Client& client) {
  client.in_block([&](Session& session) {
    int amount = 1 + client.below(9);
    for (const int id : two_accounts(client)) {
      balance_from(client, session,
                   sql("UPDATE accounts SET balance = balance + {} WHERE {} RETURNING balance",
                       amount, is_account(id)));
      amount = -amount;
    }
  });
}

void transfer_what_was_read(Client& client) {
  const bool locks = client.level() == Level::read_committed || client.below(2) == 0;
  client.in_block([&](Session& session) {
    int amount = 1 + client.below(9);
    for (const int id : two_accounts(client)) {
      const int balance = balance_from(client, session,
                                       sql("SELECT balance FROM accounts WHERE {} {}",
                                           is_account(id), locks ? sql("FOR UPDATE") : Sql{}));
      session.execute(
          sql("UPDATE accounts SET balance = {} WHERE {}", balance + amount, is_account(id)));
      amount = -amount;
    }
  });
}

void transfer_in_one_statement(Client& client) {
  const int branch = client.below(kBranches);
  const int other = client.below(2) == 0 ? branch : client.below(kBranches);
  const Sql branches =
      other == branch ? sql("branch = {}", branch) : sql("branch IN ({}, {})", branch, other);
  client.alone([&](Session& session) {
    session.execute(
        sql("UPDATE accounts SET balance = balance + id % 2 * 2 - 1 WHERE {} AND id IN ({}, {})",
            branches, 2 * branch, 2 * other + 1));
  });
}

void change_branch(Client& client) {
  const Sql move = sql("UPDATE accounts SET branch = {} WHERE id = {}", client.below(kBranches),
                       kSettled + client.below(kAccounts - kSettled));
  client.alone([&](Session& session) { session.execute(move); });
}

void expect_total(Client& client, const char* kind, const Rows& parts) {
  if (const std::optional<std::string> fault = fault_of_totals(parts)) client.report(kind, *fault);
}

void audit(Client& client) {
  const Sql query = client.below(2) == 0 ? total() : sql("SELECT 1, balance FROM accounts");
  client.alone([&](Session& session) {
    expect_total(client, "wrong total in one statement", session.query(query));
  });
}

void audit_in_parts(Client& client) {
  const bool by_cursor = client.level() == Level::read_committed || client.below(3) == 0;
  client.in_block([&](Session& session) {
    if (by_cursor) session.execute(sql("DECLARE audit CURSOR FOR SELECT 1, balance FROM accounts"));
    Rows parts;
    for (int branch = 0; branch < kBranches; ++branch) {
      const Rows part = session.query(by_cursor ? sql("FETCH 4 FROM audit")
                                                : sql("{} WHERE branch = {}", total(), branch));
      parts.insert(parts.end(), part.begin(), part.end());
    }
    expect_total(client, by_cursor ? "wrong total in a cursor" : "wrong total in a transaction",
                 parts);
  });
}

}  // namespace

Sql create() {
  return sql("CREATE TABLE accounts (branch int, id int, balance int, PRIMARY KEY (branch, id))");
}

Sql reset() {
  return sql(R"(DELETE FROM accounts;
                INSERT INTO accounts SELECT id / 2 % {}, id, {} FROM generate_series(0, {}) id)",
             kBranches, kBalance, kAccounts - 1);
}

Sql total() { return sql("SELECT count(*), coalesce(sum(balance), 0) FROM accounts"); }

std::optional<std::string> fault_of_totals(const Rows& parts) {
  int accounts = 0;
  int money = 0;
  for (const Row& part : parts) {
    accounts += part.get<int>(0);
    money += part.get<int>(1);
  }
  if (accounts == kAccounts && money == kAccounts * kBalance) return std::nullopt;
  return fmt::format("{} in {} accounts, and not {} in {}", money, accounts, kAccounts * kBalance,
                     kAccounts);
}

void transact(Client& client) {
  constexpr std::array kKinds{transfer,
                              transfer_what_was_read,
                              transfer_in_one_statement,
                              change_branch,
                              audit_in_parts,
                              transfer_in_one_statement,
                              audit,
                              audit};
  kKinds.at(client.below(kKinds.size()))(client);
}

}  // namespace cleave::test::history::bank
