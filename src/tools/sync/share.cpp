#include "tools/sync/share.h"

namespace cleave::sync {

Share::Share(const Context& context, const SourceConfig& source, pq::Waiter& waiter)
    : context_(context),
      source_(source),
      waiter_(waiter),
      retry_("target", context.patience),
      scope_(sql("hashtext(ROW('cleave sync', {}, {}, {})::text)",
                 Text{context.config.offsets_schema}, Text{source.name}, Text{source.group})) {}

const std::set<std::string>& Share::among(const std::set<std::string>& topics) {
  try {
    if (!session_) join();
    balance(topics);
    retry_.succeeded();
  } catch (const Error& error) {
    const bool was_idle = error.state() == SqlState{"57P05"};
    session_.reset();
    if (!is_outage(error)) throw;
    if (!was_idle) retry_.failed(error);
  }
  return held_;
}

// The server ends the session of a frozen process, and its topics pass to the others.
void Share::join() {
  session_.emplace(connect_to_target(context_.config, waiter_));
  session_->execute(sql("SET idle_session_timeout = {}; SELECT pg_advisory_lock_shared({}, 0)",
                        source_.session_timeout.count(), scope_));
  std::erase_if(
      held_, [&](const std::string& topic) { return !call(sql("pg_try_advisory_lock"), topic); });
}

void Share::balance(const std::set<std::string>& topics) {
  const auto members = session_->value<std::size_t>(sql(R"(
      SELECT greatest(count(*), 1) FROM pg_locks
      WHERE locktype = 'advisory' AND (classid, objid, objsubid) = ({}::oid, 0, 2)
        AND database = (SELECT oid FROM pg_database WHERE datname = current_database()))",
                                                        scope_));
  const std::size_t fair = (topics.size() + members - 1) / members;
  for (; held_.size() > fair; held_.erase(held_.begin())) {
    call(sql("pg_advisory_unlock"), *held_.begin());
  }
  for (const std::string& topic : topics) {
    if (held_.size() == fair || held_.contains(topic)) continue;
    if (call(sql("pg_try_advisory_lock"), topic)) held_.insert(topic);
  }
}

bool Share::call(const Sql& function, const std::string& topic) {
  return session_->value<bool>(
      sql("SELECT {}({}, hashtext({}) | 1)", function, scope_, Text{topic}));
}

}  // namespace cleave::sync
