// cleave copy against COPY TO | COPY FROM, into a table that already has its indexes and into none.

#include "bench/cost.h"
#include "bench/orders_database.h"
#include "bench/scenarios.h"

namespace cleave::test {
namespace {

Cost cost_of(const Command& command, const Server& target, bool table_exists, std::int64_t rows) {
  pq::Connection db(new_orders_database(target, 0));
  if (!table_exists) db.execute(sql("DROP TABLE orders"));
  const Cost cost = cost_of_running(command, "/dev/null");
  if (db.value<std::int64_t>(sql("SELECT count(*) FROM orders")) != rows) {
    throw Error(sqlstate::kDataCorrupted, "{} did not copy every row", command.front());
  }
  return cost;
}

// Each table has one row, a key and a sequence.
double seconds_for_tables(const Server& source, const Server& target, int count) {
  const std::string name = fmt::format("tables_{}", count);
  for (const Server* server : {&source, &target}) {
    pq::Connection admin(server->address());
    admin.execute(sql("DROP DATABASE IF EXISTS {} (FORCE)", Identifier{name}));
    admin.execute(sql("CREATE DATABASE {}", Identifier{name}));
  }
  Command copy{"cleave", "copy", "--from", source.conninfo(name), "--to", target.conninfo(name),
               "--table"};
  pq::Connection db(source.address(name));
  for (int number = 0; number < count; ++number) {
    const Identifier table{copy.emplace_back(fmt::format("t{}", number))};
    db.execute(sql("CREATE TABLE {} (id serial PRIMARY KEY); INSERT INTO {} DEFAULT VALUES", table,
                   table));
  }
  return cost_of_running(copy, "/dev/null").seconds;
}

}  // namespace

std::vector<Figure> copier(const Server& server, const LoadOptions& load) {
  const Server target({.settings = {{"fsync", "on"}}});
  new_orders_database(server, load.rows);
  const std::string from = server.conninfo("bench");
  const std::string to = target.conninfo("bench");
  const Command copy{"cleave", "copy", "--from", from, "--to", to, "--table", "orders"};
  const char* script =
      R"(psql -X "$0" -c 'COPY orders TO STDOUT' | psql -X "$1" -c 'COPY orders FROM STDIN')";
  const Cost pipe = cost_of({"sh", "-c", script, from, to}, target, true, load.rows);
  const Cost filled = cost_of(copy, target, true, load.rows);
  const Cost created = cost_of(copy, target, false, load.rows);
  const Target no_slower{.limit = 1, .relative = true};
  return {{"cleave copy into an indexed table", "s", filled.seconds, "COPY piped to COPY",
           pipe.seconds, no_slower},
          {"cleave copy into a new table", "s", created.seconds, "COPY piped to COPY", pipe.seconds,
           no_slower},
          {"cleave copy peak memory", "MB", filled.megabytes, "into a new table", created.megabytes,
           Target{.limit = 256}},
          {"cleave copy of 600 tables", "s", seconds_for_tables(server, target, 600), "60 tables",
           seconds_for_tables(server, target, 60), Target{.limit = 12, .relative = true}}};
}

}  // namespace cleave::test
