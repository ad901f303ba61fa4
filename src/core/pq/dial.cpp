#include "core/pq/dial.h"

#include <fmt/format.h>
#include <libpq-fe.h>

#include <algorithm>
#include <vector>

#include "core/base/number.h"
#include "core/pq/conninfo.h"

namespace cleave::pq {
namespace {

constexpr std::chrono::seconds kDefaultTimeout{10};

template <class Call>
auto with_keywords(const Address& address, Call call) {
  std::vector<const char*> keywords;
  std::vector<const char*> values;
  for (const auto& [keyword, value] : address) {
    keywords.push_back(keyword.c_str());
    values.push_back(value.c_str());
  }
  keywords.push_back(nullptr);
  values.push_back(nullptr);
  // A database's name stays a name, even when it looks like a connection string.
  return call(keywords.data(), values.data(), /*expand_dbname=*/0);
}

std::vector<std::string> entries_of(std::string_view list) {
  std::vector<std::string> entries(1);
  for (const char letter : list) {
    if (letter == ',') entries.emplace_back();
    if (letter != ',') entries.back() += letter;
  }
  return entries;
}

// A list of one entry serves all hosts, and an empty entry stands for the default.
bool may_be(std::string_view list, std::size_t position, std::string_view value) {
  const std::vector<std::string> entries = entries_of(list);
  return entries.size() == 1 || entries.at(position).empty() || entries.at(position) == value;
}

}  // namespace

pg_conn* start_connecting(const Address& address) {
  return with_keywords(address, PQconnectStartParams);
}

bool answers_ping(const Address& address) {
  return with_keywords(address, PQpingParams) == PQPING_OK;
}

bool refuses_connections(const Address& address) {
  return with_keywords(address, PQpingParams) == PQPING_REJECT;
}

std::string place_of(const pg_conn* connection) {
  return fmt::format("\"{}\", port {}", PQhost(connection), PQport(connection));
}

Deadline host_deadline(pg_conn* connection) {
  const std::string text = options_of(connection)["connect_timeout"];
  if (text.empty()) return after(kDefaultTimeout);
  const std::optional<int> seconds = number_in<int>(text);
  if (!seconds) {
    throw Error(sqlstate::kInvalidParameter, "connect_timeout is not a whole number of seconds");
  }
  return *seconds > 0 ? after(std::chrono::seconds{*seconds}) : kNever;
}

std::optional<Address> other_hosts(pg_conn* connection) {
  Address options = options_of(connection);
  const std::size_t count =
      std::max(entries_of(options["host"]).size(), entries_of(options["hostaddr"]).size());
  for (std::size_t silent = 0; count > 1 && silent < count; ++silent) {
    if (!may_be(options["host"], silent, PQhost(connection)) ||
        !may_be(options["hostaddr"], silent, PQhostaddr(connection)) ||
        !may_be(options["port"], silent, PQport(connection))) {
      continue;
    }
    for (const char* keyword : {"host", "hostaddr", "port"}) {
      std::vector<std::string> entries = entries_of(options[keyword]);
      if (entries.size() == 1) continue;
      entries.erase(entries.begin() + static_cast<std::ptrdiff_t>(silent));
      options[keyword] = fmt::to_string(fmt::join(entries, ","));
    }
    return options;
  }
  return std::nullopt;
}

}  // namespace cleave::pq
