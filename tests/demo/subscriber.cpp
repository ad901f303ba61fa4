#include "demo/subscriber.h"

#include "support/wait.h"
#include "support/write_load.h"

namespace cleave::test {

Subscriber::Subscriber(const Server& publisher)
    : server_({.settings = {{"shared_preload_libraries", ""}}}),
      local_(server_.connect()),
      publisher_(publisher.connect()) {
  const Sql create_marks = sql("CREATE TABLE marks (id serial PRIMARY KEY)");
  publisher_.execute(create_marks);
  publisher_.execute(sql("CREATE PUBLICATION shop FOR TABLE orders, marks"));
  local_.execute(create_marks);
  create_orders(local_, 0);
  local_.execute(
      sql("CREATE SUBSCRIPTION shop CONNECTION {} PUBLICATION shop", Text{publisher.conninfo()}));
  wait_until(local_, sql("SELECT bool_and(srsubstate = 'r') FROM pg_subscription_rel"),
             std::chrono::minutes{5});

  local_.execute(sql(R"(
      CREATE TABLE received (kind text);
      CREATE FUNCTION receive() RETURNS trigger LANGUAGE plpgsql
          AS 'BEGIN INSERT INTO public.received VALUES (TG_OP); RETURN NULL; END';
      CREATE TRIGGER receive AFTER INSERT OR UPDATE OR DELETE ON orders
          FOR EACH ROW EXECUTE FUNCTION receive();
      ALTER TABLE orders ENABLE REPLICA TRIGGER receive)"));
}

void Subscriber::catch_up() {
  const int mark = publisher_.value<int>(sql("INSERT INTO marks DEFAULT VALUES RETURNING id"));
  wait_until("the subscriber has caught up", [&] {
    if (errors() > 0)
      throw Error(sqlstate::kInternal, "the subscription failed:\n{}", server_.log());
    return !local_.query(sql("SELECT FROM marks WHERE id = {}", mark)).empty();
  });
}

std::int64_t Subscriber::received(const std::string& kind) {
  return local_.value<std::int64_t>(
      sql("SELECT count(*) FROM received WHERE kind = {}", Text{kind}));
}

std::int64_t Subscriber::errors() {
  return local_.value<std::int64_t>(
      sql("SELECT apply_error_count FROM pg_stat_subscription_stats"));
}

}  // namespace cleave::test
