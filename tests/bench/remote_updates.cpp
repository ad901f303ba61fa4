// Prepared updates of one row, as fast as they go, on workers and on a plain local table.

#include <libpq-fe.h>

#include <future>
#include <random>

#include "bench/orders_database.h"
#include "bench/scenarios.h"

namespace cleave::test {
namespace {

constexpr int kRows = 100'000;
constexpr int kUpdatesPerClient = 5'000;

void update_rows(const pq::Address& address, const std::string& table, unsigned seed) {
  pq::Connection client(address);
  client.execute(
      sql("PREPARE bump (int) AS UPDATE {} SET n = n + 1 WHERE id = $1", Identifier{table}));
  std::minstd_rand random(seed);
  for (int done = 0; done < kUpdatesPerClient; ++done) {
    const std::string id = std::to_string(random() % kRows + 1);
    const char* value = id.c_str();
    PQclear(PQexecPrepared(client.native(), "bump", 1, &value, nullptr, nullptr, 0));
  }
}

double microseconds_per_update(const pq::Address& address, const std::string& table, int clients) {
  const auto total = [&] {
    return pq::Connection(address).value<int>(sql("SELECT sum(n) FROM {}", Identifier{table}));
  };
  const int before = total();
  const auto start = Clock::now();
  std::vector<std::future<void>> running(clients);
  for (int client = 0; client < clients; ++client) {
    running[client] = std::async(std::launch::async, update_rows, address, table, client + 1);
  }
  for (std::future<void>& client : running) client.get();
  const std::chrono::duration<double, std::micro> taken = Clock::now() - start;
  const int updates = clients * kUpdatesPerClient;
  const int sum = total() - before;
  if (sum != updates) {
    throw Error(sqlstate::kDataCorrupted, "{} updates of {} are in the table", sum, updates);
  }
  return taken.count() / updates;
}

}  // namespace

std::vector<Figure> remote_updates(const Server& server, const LoadOptions& load) {
  const ServerOptions durable{.settings = {{"fsync", "on"}}};
  const Server first(durable);
  const Server second(durable);
  const pq::Address address = new_orders_database(server, 1);
  pq::Connection db(address);
  for (const Server* worker : {&first, &second}) {
    db.execute(sql("SELECT cleave.add_node('127.0.0.1', {})", worker->port()));
  }
  for (const Identifier& table : {Identifier{"plain"}, Identifier{"remote"}}) {
    db.execute(sql("CREATE TABLE {} (id int PRIMARY KEY, n int)", table));
    db.execute(sql("INSERT INTO {} SELECT generate_series(1, {}), 0", table, kRows));
  }
  db.execute(sql("SELECT create_distributed_table('remote', 'id', shard_count => 32)"));
  for (const Server* node : {&server, &first, &second}) node->connect().execute(sql("CHECKPOINT"));

  std::vector<Figure> figures;
  // The disk hides the cost of the extra round trip, so it is also measured without.
  for (const char* durability : {"on", "off"}) {
    pq::Address client = address;
    client["options"] = fmt::format("-c synchronous_commit={}", durability);
    const double plain = microseconds_per_update(client, "plain", load.writers);
    figures.push_back(
        {fmt::format("prepared update on workers, synchronous_commit {}: 1 / rate", durability),
         "us", microseconds_per_update(client, "remote", load.writers), "a plain local table",
         plain, Target{.limit = 2.5, .relative = true}});
  }
  server.connect().execute(sql("DROP DATABASE bench (FORCE)"));
  return figures;
}

}  // namespace cleave::test
