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
           Target{.limit = 256}}};
}

}  // namespace cleave::test
