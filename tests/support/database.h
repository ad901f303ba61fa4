#pragma once

#include <gtest/gtest.h>

#include <string>

#include "core/pq/connection.h"
#include "support/results.h"
#include "support/server.h"
#include "support/wait.h"

namespace cleave::test {

// Drops every role that tests have made on the server.
void drop_roles(Session& admin);

// An empty database, without the extension, on the server that tests share. It is dropped with
// this object, and so are the roles made on that server once no Database is left.
// A test that changes or restarts a server makes a Server of its own.
class Database {
 public:
  Database();
  Database(const Database&) = delete;
  Database& operator=(const Database&) = delete;
  ~Database();

  const std::string& name() const { return name_; }
  const Server& server() const { return *server_; }
  pq::Address address(const std::string& user = "postgres") const;
  std::string conninfo(const std::string& user = "postgres") const;
  pq::Connection connect(const std::string& user = "postgres") const;
  // What the server has logged since this database was made.
  std::string log() const;

 private:
  friend class Cluster;

  std::shared_ptr<Server> server_;
  std::string name_;
  std::size_t log_start_;
};

// Gives each test a database with the extension, and shows the server's log if the test fails.
class DatabaseTest : public testing::Test {
 protected:
  DatabaseTest();
  ~DatabaseTest() override;

  Database database;
  // The superuser's connection.
  pq::Connection db = database.connect();
};

}  // namespace cleave::test
