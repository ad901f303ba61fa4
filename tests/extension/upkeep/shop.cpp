#include "extension/upkeep/shop.h"

#include "support/results.h"

namespace cleave::test {
namespace {

// For the tables, and for their twins.
Sql in_both(const Sql& statements) {
  return sql("SET LOCAL search_path = plain; {}; SET LOCAL search_path = public; {}", statements,
             statements);
}

}  // namespace

void create_shop(Session& session) {
  session.execute(sql(R"(
      CREATE SCHEMA plain; CREATE SCHEMA draft; CREATE TYPE mood AS ENUM ('calm', 'glad');
      CREATE FUNCTION draft.tax(amount int) RETURNS int IMMUTABLE RETURN amount / 10; {})",
                      in_both(sql(R"(
      CREATE TABLE countries (code int PRIMARY KEY, name text);
      CREATE TABLE customers (gone int, id int PRIMARY KEY, country int REFERENCES countries,
                              mood public.mood DEFAULT 'glad');
      CREATE TABLE orders (customer int REFERENCES customers, id int, amount int,
                           tax int GENERATED ALWAYS AS (draft.tax(amount)) STORED,
                           PRIMARY KEY (customer, id));
      CREATE TABLE events (n int, note text);
      ALTER TABLE customers DROP gone;
      INSERT INTO countries SELECT n, 'country ' || n FROM generate_series(0, 4) n;
      INSERT INTO customers SELECT n, n % 5 FROM generate_series(0, 99) n;
      INSERT INTO orders SELECT n % 100, n, n FROM generate_series(0, 299) n;
      INSERT INTO events SELECT n, repeat(md5(n::text), n * 10) FROM generate_series(0, 19) n)"))));
  session.execute(sql(R"(
      BEGIN; SELECT create_reference_table('countries');
      SELECT create_distributed_table('customers', 'id', shard_count => 2);
      SELECT create_distributed_table('orders', 'customer', colocate_with => 'customers');
      SELECT create_distributed_table('events', NULL, 'random', shard_count => 2); COMMIT)"));
  session.execute(sql(R"(
      ALTER SCHEMA draft RENAME TO rules;
      CREATE PUBLICATION shop FOR TABLE countries, customers (id, country), orders WHERE (id > 5))"));
}

Sql trade(int round) {
  const int id = 1000 + round;
  return in_both(sql(R"(
      INSERT INTO customers VALUES ({}, 1); INSERT INTO orders VALUES ({}, {}, 50);
      UPDATE orders SET customer = {}, amount = amount + 10 WHERE id = {})",
                     id, id, id, id, round % 300));
}

void queue_events(Session& session, int rows) {
  session.execute(
      sql("SET LOCAL cleave.async_insert = on; {}",
          in_both(sql("INSERT INTO events SELECT generate_series(1, {}), 'queued'", rows))));
}

std::string differences_in_shop(Session& session) {
  std::vector<Sql> parts;
  for (const char* name : {"countries", "customers", "orders", "events"}) {
    const QualifiedName live{"public", name};
    const QualifiedName twin{"plain", name};
    parts.push_back(sql(R"(SELECT 'extra', r::text FROM (TABLE {} EXCEPT ALL TABLE {}) r UNION ALL
                           SELECT 'lost', r::text FROM (TABLE {} EXCEPT ALL TABLE {}) r)",
                        live, twin, twin, live));
  }
  return text_of(session, Sql::join(parts, " UNION ALL "));
}

std::string distribution_of_shop(Session& session) {
  return text_of(session, sql(R"(
      SELECT table_name, distribution_type, distribution_column, colocation_id,
             ARRAY(SELECT (shard_id, modulus, remainder)::text FROM cleave.shards s
                   WHERE s.table_name = t.table_name ORDER BY 1)
      FROM cleave.tables t ORDER BY table_name::text)"));
}

}  // namespace cleave::test
