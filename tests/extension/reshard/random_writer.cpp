#include "extension/reshard/random_writer.h"

#include <mutex>

#include "extension/reshard/inspection.h"

namespace cleave::test {
namespace {

// Few enough that changes meet on the same rows within one batch.
constexpr int kTenantsPerWriter = 6;
constexpr int kIds = 12;

}  // namespace

void RandomWriter::create_tables(Session& session, const std::string& schema) {
  session.execute(sql(R"(
      CREATE SCHEMA {};
      SET LOCAL search_path = {};
      CREATE TABLE accounts (gone int, tenant int, id int, n int, body text, PRIMARY KEY (tenant, id));
      CREATE TABLE entries (tenant int, id int, account int, n int, PRIMARY KEY (tenant, id),
          FOREIGN KEY (tenant, account) REFERENCES accounts ON UPDATE CASCADE ON DELETE CASCADE);
      CREATE TABLE events (tenant int, n int, body text);
      CREATE INDEX ON accounts (n);
      ALTER TABLE accounts DROP gone, ALTER body SET STORAGE EXTERNAL;
      ALTER TABLE events ALTER body SET STORAGE EXTERNAL)",
                      Identifier{schema}, Identifier{schema}));
}

RandomWriter::RandomWriter(const pq::Address& address, int number, unsigned seed,
                           std::shared_mutex& truncation)
    : connection_(address),
      number_(number),
      random_(seed * kWriters + number),
      truncation_(&truncation) {}

void RandomWriter::write_transaction() {
  const bool truncates = below(150) == 0;
  std::unique_lock alone(*truncation_, std::defer_lock);
  std::shared_lock shared(*truncation_, std::defer_lock);
  truncates ? alone.lock() : shared.lock();

  connection_.execute(sql("BEGIN"));
  try {
    for (int left = 1 + below(5); left > 0; --left) {
      const bool nested = below(5) == 0;
      if (nested) connection_.execute(sql("SAVEPOINT part"));
      on_both(change());
      if (nested)
        connection_.execute(below(2) == 0 ? sql("RELEASE part") : sql("ROLLBACK TO part"));
    }
    if (truncates) {
      on_both(below(2) == 0 ? sql("TRUNCATE events") : sql("TRUNCATE accounts, entries"));
      on_both(change());
    }
  } catch (const Error&) {
    connection_.execute(sql("ROLLBACK"));
    throw;
  }
  connection_.execute(below(8) == 0 ? sql("ROLLBACK") : sql("COMMIT"));
}

int RandomWriter::below(int limit) { return static_cast<int>(random_() % limit); }

int RandomWriter::own_tenant() { return below(kTenantsPerWriter) * kWriters + number_; }

Sql RandomWriter::body() {
  const int kind = below(4);
  if (kind == 0) return sql("NULL");
  return sql("repeat(md5({}::text), {})", below(3), kind == 1 ? 100 : 1);
}

Sql RandomWriter::change() {
  const int tenant = own_tenant();
  const int other_tenant = own_tenant();
  const int id = below(kIds);
  const int other_id = below(kIds);
  const int n = below(4);
  const Sql text = body();
  switch (below(14)) {
    case 0:
    case 1:
      return sql(
          "INSERT INTO accounts SELECT {}, g, {}, {} FROM generate_series({}, {}) g "
          "ON CONFLICT (tenant, id) DO UPDATE SET n = accounts.n + 1 RETURNING id, n",
          tenant, n, text, id, other_id);
    case 2:
      return sql("UPDATE accounts SET n = n + 1 WHERE tenant = {} RETURNING id, n, md5(body)",
                 tenant);
    case 3:
      return sql("UPDATE accounts SET body = {} WHERE tenant = {} AND id <= {} RETURNING id", text,
                 tenant, id);
    case 4:
      // The account's entries move with it, so their ids must be free too.
      return sql(
          "UPDATE accounts a SET tenant = {}, id = {} WHERE tenant = {} AND id = {} "
          "AND NOT EXISTS (SELECT FROM accounts WHERE tenant = {} AND id = {}) "
          "AND NOT EXISTS (SELECT FROM entries own JOIN entries other USING (id) "
          "                WHERE own.tenant = a.tenant AND own.account = a.id "
          "                  AND other.tenant = {}) RETURNING n",
          other_tenant, other_id, tenant, id, other_tenant, other_id, other_tenant);
    case 5:
      return sql("DELETE FROM accounts WHERE tenant = {} AND id % 4 = {} RETURNING id, n", tenant,
                 n);
    case 6:
      return sql(
          "INSERT INTO entries SELECT tenant, id + 100 * {}, id, n FROM accounts "
          "WHERE tenant = {} AND id >= {} ON CONFLICT DO NOTHING RETURNING *",
          tenant, tenant, id);
    case 7:
      return sql("UPDATE entries SET n = n + 1 WHERE tenant = {} RETURNING *", tenant);
    case 8:
      return sql("DELETE FROM entries WHERE tenant = {} AND account < {} RETURNING *", tenant, n);
    case 9:
      return sql("INSERT INTO events SELECT {}, {}, {} FROM generate_series(1, 3)", tenant, n,
                 text);
    case 10:
      return sql(
          "UPDATE events SET tenant = {}, n = (n + 1) % 4 WHERE tenant = {} AND n = {} "
          "RETURNING md5(body)",
          other_tenant, tenant, n);
    case 11:
      return sql("DELETE FROM events WHERE tenant = {} AND n = {} RETURNING md5(body)", tenant, n);
    case 12:
      // One of several identical rows. A ctid is unique only within a shard, hence the tenant.
      return sql(
          "DELETE FROM events WHERE tenant = {} AND ctid = (SELECT ctid FROM events "
          "WHERE tenant = {} ORDER BY n, body LIMIT 1) RETURNING n, md5(body)",
          tenant, tenant);
    default:
      return sql(
          "SELECT a.id, a.n, e.n FROM entries e RIGHT JOIN accounts a "
          "ON (a.tenant, a.id) = (e.tenant, e.account) WHERE a.tenant = {}",
          tenant);
  }
}

void RandomWriter::on_both(const Sql& statement) {
  const auto in = [&](const std::string& schema) {
    return sorted_text_of(connection_,
                          sql("SET LOCAL search_path = {}; {}", Identifier{schema}, statement));
  };
  const std::string expected = in("plain");
  const std::string found = in("live");
  if (found != expected) {
    throw Error(sqlstate::kDataCorrupted, "{}\ngave\n{}\nbut on the plain table\n{}",
                statement.text(), found, expected);
  }
}

}  // namespace cleave::test
