#include "support/server.h"

#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <system_error>

#include "support/free_port.h"
#include "support/installation.h"
#include "support/sandbox.h"
#include "support/wait.h"

namespace cleave::test {
namespace {

Command postmaster_command(const std::filesystem::path& data) {
  return as_owner_of(data, {sandbox_for(data) / "bin/postgres", "-D", data});
}

// Both postgresql.conf and connection strings read this form.
std::string quote(std::string_view value) {
  std::string text = "'";
  for (const char character : value) {
    if (character == '\'' || character == '\\') text += '\\';
    text += character;
  }
  return text + "'";
}

}  // namespace

Server::Server(const ServerOptions& options) : home_(new_folder()), port_(free_port()) {
  output_of({"cp", "-a", sandbox() / "servers/template", data_directory()});
  configure({{"port", std::to_string(port_)}, {"unix_socket_directories", home_}});
  configure(options.settings);
  if (!options.hba.empty()) write_file(data_directory() / "pg_hba.conf", options.hba + "\n");
  start();
}

Server::~Server() {
  postmaster_.reset();
  std::error_code ignored;
  std::filesystem::remove_all(home_, ignored);
}

void Server::start() {
  postmaster_.emplace(postmaster_command(data_directory()), home_ / "log", home_ / "log");
  wait_until("the server accepts connections", [&] {
    if (!postmaster_->running()) {
      throw Error(sqlstate::kCannotConnect, "the server did not start:\n{}", log());
    }
    return ready();
  });
}

void Server::stop() { end_with(SIGINT); }

void Server::crash() { end_with(SIGQUIT); }

void Server::restart(const Settings& settings) {
  stop();
  configure(settings);
  start();
}

pq::Address Server::address(const std::string& database, const std::string& user) const {
  return {{"host", home_}, {"port", std::to_string(port_)}, {"dbname", database}, {"user", user}};
}

std::string Server::conninfo(const std::string& database, const std::string& user) const {
  std::string text;
  for (const auto& [keyword, value] : address(database, user)) {
    text += fmt::format("{}{}={}", text.empty() ? "" : " ", keyword, quote(value));
  }
  return text;
}

pq::Connection Server::connect(const std::string& database, const std::string& user) const {
  return pq::Connection(address(database, user));
}

std::string Server::log() const { return read_file(home_ / "log"); }

void Server::configure(const Settings& settings) {
  const std::filesystem::path file = data_directory() / "postgresql.conf";
  std::string text = read_file(file);
  for (const auto& [name, value] : settings) text += fmt::format("{} = {}\n", name, quote(value));
  write_file(file, text);
}

void Server::end_with(int signal) {
  postmaster_->signal(signal);
  wait_until("the server has stopped", [&] { return !postmaster_->running(); });
}

// As pg_ctl finds out, which needs no login that pg_hba.conf might refuse.
bool Server::ready() const {
  const std::string status = read_file(data_directory() / "postmaster.pid");
  return status.starts_with(fmt::format("{}\n", postmaster_->pid())) &&
         status.find("\nready") != std::string::npos;
}

std::string log_excerpt(std::string_view log) {
  constexpr std::size_t kBytesShown = 6000;
  if (log.size() > kBytesShown) log.remove_prefix(log.size() - kBytesShown);
  return fmt::format("The end of the server's log:\n{}", log);
}

}  // namespace cleave::test
