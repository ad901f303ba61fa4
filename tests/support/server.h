#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>

#include "core/pq/connection.h"
#include "support/process.h"

namespace cleave::test {

// Names and unquoted values for postgresql.conf.
using Settings = std::map<std::string, std::string>;

struct ServerOptions {
  // On top of tests/support/postgresql.conf.
  Settings settings{};
  // Replaces pg_hba.conf, which otherwise trusts every local connection.
  std::string hba{};
};

// A throw-away PostgreSQL server with cleave preloaded, on a free loopback port. Its superuser is
// "postgres". It runs once constructed, and ends with the thread that started it at the latest.
class Server {
 public:
  explicit Server(const ServerOptions& options = {});
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;
  ~Server();

  // Returns when the server accepts connections. Throws, with the log, if it ends instead.
  void start();
  void stop();
  // Ends every process with no checkpoint, so that the next start() recovers from the WAL.
  void crash();
  // The settings stay in force from here on.
  void restart(const Settings& settings = {});

  // Through the server's Unix socket. Set "host" to 127.0.0.1 for TCP.
  pq::Address address(const std::string& database = "postgres",
                      const std::string& user = "postgres") const;
  // The same as a string, for a client program's --dbname or for CREATE SUBSCRIPTION.
  std::string conninfo(const std::string& database = "postgres",
                       const std::string& user = "postgres") const;
  pq::Connection connect(const std::string& database = "postgres",
                         const std::string& user = "postgres") const;

  int port() const { return port_; }
  std::filesystem::path data_directory() const { return home_ / "data"; }
  std::string log() const;

 private:
  void configure(const Settings& settings);
  void end_with(int signal);
  bool ready() const;

  std::filesystem::path home_;
  int port_;
  std::optional<Process> postmaster_;
};

// The end of a log, under a heading, to show with a failure.
std::string log_excerpt(std::string_view log);

}  // namespace cleave::test
