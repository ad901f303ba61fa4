#pragma once

#include <cstdint>
#include <string>

#include "support/database.h"

namespace cleave::test::cdc {

// The errors in a subscriber's log, one a line. PostgreSQL may start an apply worker while the one
// before still holds the origin. That worker ends before it connects, and does not count.
std::string subscription_errors(const std::string& log);

// A stock server, without cleave, that follows a database through a subscription, whose slot has
// the same name.
class Subscriber {
 public:
  explicit Subscriber(const Database& publisher, Settings settings = {},
                      std::string name = "follower");

  const std::string& name() const { return name_; }
  Session& db() { return local_; }
  std::string log() const { return server_.log(); }

  // Returns when the initial copy is complete.
  void subscribe(const std::string& publication, const Sql& options = sql("copy_data = true"));
  // Returns when all that the publisher has committed is applied. Throws if the subscription has
  // had an error.
  void catch_up();

  // From here on, counts the rows of the table that the subscription writes.
  void count_changes_of(const std::string& table);
  // "INSERT", "UPDATE" or "DELETE".
  std::int64_t received(const std::string& operation);
  // The names of the subscribed tables and their states, one a line.
  std::string tables();

 private:
  void wait_for(std::string_view what, Session& session, const Sql& condition);

  Server server_;
  pq::Connection local_;
  pq::Connection publisher_;
  std::string conninfo_;
  std::string name_;
};

}  // namespace cleave::test::cdc
