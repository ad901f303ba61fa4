#include "support/database.h"

#include <iostream>

namespace cleave::test {
namespace {

std::shared_ptr<Server> shared_server;
int databases_made = 0;

std::shared_ptr<Server> running_server() {
  if (!shared_server) shared_server = std::make_shared<Server>();
  return shared_server;
}

}  // namespace

void drop_roles(Session& admin) {
  for (const std::string& role : admin.values<std::string>(
           sql("SELECT rolname FROM pg_roles WHERE rolname !~ '^(pg_|postgres$)'"))) {
    admin.execute(sql("DROP ROLE {}", Identifier{role}));
  }
}

Database::Database()
    : server_(running_server()),
      name_(fmt::format("test_{}", ++databases_made)),
      log_start_(server_->log().size()) {
  server_->connect().execute(sql("CREATE DATABASE {} STRATEGY file_copy", Identifier{name_}));
}

Database::~Database() {
  try {
    pq::Connection admin = server_->connect();
    admin.execute(sql("DROP DATABASE {} (FORCE)", Identifier{name_}));
    if (server_ == shared_server && server_.use_count() == 2) drop_roles(admin);
  } catch (const Error&) {
    // A subscription, a slot in use or a crash is in the way, so later tests get a new server.
    shared_server.reset();
  }
}

pq::Address Database::address(const std::string& user) const {
  return server_->address(name_, user);
}

std::string Database::conninfo(const std::string& user) const {
  return server_->conninfo(name_, user);
}

pq::Connection Database::connect(const std::string& user) const {
  return server_->connect(name_, user);
}

std::string Database::log() const { return server_->log().substr(log_start_); }

DatabaseTest::DatabaseTest() { db.execute(sql("CREATE EXTENSION cleave")); }

DatabaseTest::~DatabaseTest() {
  if (HasFailure()) std::cout << log_excerpt(database.log());
}

}  // namespace cleave::test
