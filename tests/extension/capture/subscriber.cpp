#include "extension/capture/subscriber.h"

#include <sstream>

namespace cleave::test::cdc {
namespace {

ServerOptions without_cleave(Settings settings) {
  settings.emplace("shared_preload_libraries", "");
  return {.settings = std::move(settings)};
}

}  // namespace

std::string subscription_errors(const std::string& log) {
  std::istringstream lines(log);
  std::string errors;
  for (std::string line; std::getline(lines, line);) {
    const auto has = [&](const char* text) { return line.find(text) != std::string::npos; };
    if (has("ERROR:  replication origin with") && has("is already active for PID")) continue;
    if (has("ERROR:")) errors += line + '\n';
  }
  return errors;
}

Subscriber::Subscriber(const Database& publisher, Settings settings, std::string name)
    : server_(without_cleave(std::move(settings))),
      local_(server_.connect()),
      publisher_(publisher.connect()),
      conninfo_(publisher.conninfo()),
      name_(std::move(name)) {}

void Subscriber::subscribe(const std::string& publication, const Sql& options) {
  local_.execute(sql("CREATE SUBSCRIPTION {} CONNECTION {} PUBLICATION {} WITH ({})",
                     Identifier{name_}, Text{conninfo_}, Identifier{publication}, options));
  wait_for("the initial copy is complete", local_,
           sql("SELECT NOT EXISTS (SELECT FROM pg_subscription_rel WHERE srsubstate <> 'r')"));
}

// A subscriber reports a position as written only once it has applied everything before it.
void Subscriber::catch_up() {
  const auto mark = publisher_.value<Lsn>(sql("SELECT pg_logical_emit_message(true, 'mark', '')"));
  wait_for("the subscriber has caught up", publisher_,
           sql("SELECT EXISTS (SELECT FROM pg_stat_replication JOIN pg_stat_activity a USING (pid)"
               " WHERE a.application_name = {} AND datname = current_database()"
               " AND write_lsn >= {})",
               Text{name_}, mark));
}

void Subscriber::count_changes_of(const std::string& table) {
  local_.execute(sql(R"(
      CREATE TABLE received (operation text);
      CREATE FUNCTION receive() RETURNS trigger LANGUAGE plpgsql
          AS 'BEGIN INSERT INTO public.received VALUES (TG_OP); RETURN NULL; END';
      CREATE TRIGGER receive AFTER INSERT OR UPDATE OR DELETE ON {}
          FOR EACH ROW EXECUTE FUNCTION receive();
      ALTER TABLE {} ENABLE REPLICA TRIGGER receive)",
                     Identifier{table}, Identifier{table}));
}

std::int64_t Subscriber::received(const std::string& operation) {
  return local_.value<std::int64_t>(
      sql("SELECT count(*) FROM received WHERE operation = {}", Text{operation}));
}

std::string Subscriber::tables() {
  return text_of(local_, sql("SELECT srrelid::regclass::text, srsubstate FROM pg_subscription_rel "
                             "ORDER BY 1"));
}

void Subscriber::wait_for(std::string_view what, Session& session, const Sql& condition) {
  wait_until(what, [&] {
    const bool holds = session.value<bool>(condition);
    if (const std::string text = log(); !subscription_errors(text).empty()) {
      throw Error(sqlstate::kInternal, "the subscription failed:\n{}", log_excerpt(text));
    }
    return holds;
  });
}

}  // namespace cleave::test::cdc
