// What cleave costs the tables that it does not distribute.

#include "bench/orders_database.h"
#include "bench/scenarios.h"

namespace cleave::test {
namespace {

constexpr int kSlices = 7;

double transactions_per_second(const Server& server, const std::string& script, int each) {
  constexpr std::string_view kField = "tps = ";
  const std::string report =
      output_of({"pgbench", "--no-vacuum", "--client=4", "--jobs=2", "--builtin=" + script,
                 fmt::format("--transactions={}", each), server.conninfo()});
  return std::stod(report.substr(report.find(kField) + kField.size()));
}

}  // namespace

std::vector<Figure> bystanders(const Server& /*server*/, const LoadOptions& load) {
  // Both are new, so that neither has the other scenarios' WAL and buffers.
  const Server loaded(durable());
  const Server stock(durable_without_cleave());
  pq::Connection db = loaded.connect();
  db.execute(sql("CREATE EXTENSION cleave; CREATE TABLE sharded (id int PRIMARY KEY)"));
  db.execute(sql("SELECT create_distributed_table('sharded', 'id', shard_count => 4)"));
  for (const Server* server : {&loaded, &stock}) {
    output_of({"pgbench", "--initialize", "--quiet",
               fmt::format("--scale={}", 1 + load.rows / 300'000), server->conninfo()});
    server->connect().execute(sql("CHECKPOINT"));
  }
  const auto compare = [&](const std::string& script, int each) {
    const Pair rates = middle_pair(
        kSlices, [&] { return transactions_per_second(loaded, script, each); },
        [&] { return transactions_per_second(stock, script, each); });
    return Figure{fmt::format("pgbench {} on ordinary tables", script),
                  "/s",
                  rates.ours,
                  "a server without cleave",
                  rates.theirs,
                  at_least_times(0.98)};
  };
  return {compare("select-only", 1500), compare("tpcb-like", 150)};
}

}  // namespace cleave::test
