#include "tools/stream/large_values.h"

#include "tools/program/retry.h"

namespace cleave::stream {
namespace {

constexpr std::chrono::seconds kVisibility{1};

}  // namespace

void LargeValues::begin(std::uint32_t xid) {
  xid_ = xid;
  visible_ = false;
  out_of_reach_.clear();
  key_operators_.clear();
}

bool LargeValues::fill_if_untouched(const PublishedTable& table, std::vector<change::Value>& row) {
  if (out_of_reach_.contains(table.label())) return false;
  try {
    wait_until_visible();
    return look_up(node_, table, sql("xmin = {}::text::xid", xid_), row);
  } catch (const Error&) {
    // The two events of the key change then tell a reader where the value is.
    out_of_reach_.insert(table.label());
    return false;
  }
}

bool LargeValues::fill(const PublishedTable& table, std::vector<change::Value>& row) {
  wait_until_visible();
  try {
    return look_up(coordinator_, table, sql("true"), row);
  } catch (const Error& error) {
    if (program::is_transient(error)) throw;
    throw Error(error.state(), "cannot read the large values of a row of {}", table.label())
        .with_detail("Transaction {} took it into the row filter, and the WAL lacks them: {}.",
                     xid_, error.message())
        .with_hint(
            "Let the role SELECT from the table, under the names that it had then. With "
            "REPLICA IDENTITY FULL, later changes will not need that.");
  }
}

// A commit is sent before others can see it, and much earlier if it waits for a standby.
void LargeValues::wait_until_visible() {
  for (const Deadline limit = after(kVisibility); !visible_;) {
    visible_ = node_.value<bool>(
        sql("SELECT CASE WHEN EXISTS (SELECT FROM pg_locks WHERE transactionid = {}::text::xid"
            "   AND mode = 'ExclusiveLock') THEN pg_sleep(0.005) IS NULL ELSE true END",
            xid_));
    if (!visible_ && Clock::now() >= limit) {
      throw Error(sqlstate::kLockNotAvailable, "transaction {} is still waiting for a standby",
                  xid_);
    }
  }
}

bool LargeValues::look_up(Session& session, const PublishedTable& table, const Sql& condition,
                          std::vector<change::Value>& row) {
  using Kind = change::Value::Kind;
  const std::vector<change::ColumnDetails>& columns = table.details.columns;
  if (!key_operators_.contains(table.label())) {
    // An extension's type has its equality outside the search path.
    key_operators_[table.label()] = coordinator_.query(sql(
        R"(SELECT DISTINCT attname, opcnamespace::regnamespace, format_type(atttypid, atttypmod),
                      relkind = 'p'
               FROM pg_index JOIN pg_class c ON c.oid = indrelid,
                    unnest(indkey::int2[], indclass::oid[]) part (number, class),
                    pg_attribute, pg_opclass o
               WHERE indrelid = {}::regclass AND (indisprimary OR indisreplident)
                 AND (attrelid, attnum) = (indrelid, number) AND o.oid = class)",
        Text{table.label()}));
  }
  std::map<std::string, Sql> tests;
  bool partitioned = false;
  for (const Row& part : key_operators_.at(table.label())) {
    partitioned = part.get<bool>(3);
    for (const std::size_t column : table.format.key()) {
      const std::string& name = columns[column].name;
      if (name != part.get<std::string>(0) || row[column].kind != Kind::text) continue;
      tests[name] =
          sql("{} OPERATOR({}.=) {}::{}", Identifier{name}, Sql::verbatim(part.get<std::string>(1)),
              Text{std::string(row[column].bytes)}, Sql::verbatim(part.get<std::string>(2)));
    }
  }
  if (tests.empty() || tests.size() != table.format.key().size()) {
    throw Error(sqlstate::kWrongState, "the table no longer has the key that it had");
  }
  std::vector<Sql> conditions{condition};
  for (const auto& [name, test] : tests) conditions.push_back(test);
  std::vector<Identifier> wanted;
  for (std::size_t column = 0; column < row.size(); ++column) {
    if (row[column].kind == Kind::unchanged) wanted.push_back({columns.at(column).name});
  }
  found_ =
      session.query(sql("SELECT set_config('lock_timeout', '1s', true);"
                        "SELECT {} FROM {} {} WHERE {}",
                        wanted, partitioned ? Sql{} : sql("ONLY"), table.details.name,
                        Sql::join(conditions, " AND ")));
  if (found_.empty()) return false;
  auto field = found_.front().fields().begin();
  for (change::Value& value : row) {
    if (value.kind != Kind::unchanged) continue;
    value = *field ? change::Value{Kind::text, **field} : change::Value{};
    ++field;
  }
  return true;
}

}  // namespace cleave::stream
