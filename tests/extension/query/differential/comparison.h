#pragma once

// Runs each statement on plain tables, on local shards and on shards on two workers.

#include <optional>
#include <string>
#include <vector>

#include "extension/query/differential/answer.h"
#include "support/cluster.h"

namespace cleave::test::differential {

// Each side has servers to itself, because roles belong to a server.
struct Servers {
  // The oracle has not even loaded cleave.
  Server plain{{.settings = {{"shared_preload_libraries", ""}}}};
  Server local;
};

// Thrown once the sides are no longer alike, so that further answers would tell nothing.
struct Diverged {};

class Comparison {
 public:
  explicit Comparison(const Servers& servers);

  // Returns the plain side's answer, unless the statement was only for shards or was refused as
  // allowed. After a write, and once no transaction is open, it also compares the tables.
  std::optional<Answer> run(const std::string& statement);
  // Their contents and their definitions.
  void compare_tables();

  // The plain side's session, in which the statements run.
  Session& plain() { return sides_.front().session; }
  bool in_failed_transaction() const;

  const std::vector<std::string>& differences() const { return differences_; }
  int refusals() const { return refusals_; }
  // For psql: the statements that changed something, and those that differed.
  const std::string& script() const { return script_; }
  std::string logs() const;

 private:
  // A new database on a server, which is left without it and without roles.
  class Scratch {
   public:
    explicit Scratch(const Server& server);
    Scratch(const Scratch&) = delete;
    Scratch& operator=(const Scratch&) = delete;
    ~Scratch();

    pq::Connection connect() const;

   private:
    const Server& server_;
  };

  struct Side {
    std::string name;
    pq::Connection session;
    // The superuser's, with default settings.
    pq::Connection observer;
    TypeNames types{};
  };

  // False if the statement was refused as allowed, which leaves a transaction usable.
  bool ask_remote(const std::string& statement, Answer& answer);
  void run_on_shards(const std::string& statement);
  // Whether the sides gave the same for the statement.
  bool observe(const std::string& statement);
  void record(const Side& side, const std::string& statement, const std::string& difference);

  const Servers& servers_;
  Scratch plain_;
  Scratch local_;
  Cluster remote_;
  std::vector<Side> sides_;
  bool distributed_ = false;
  bool rows_changed_ = false;
  bool definitions_changed_ = false;
  int refusals_ = 0;
  std::vector<std::string> differences_;
  std::string script_;
};

// The start of each message with which shards may refuse a statement that says it may be refused.
struct Refusal {
  std::string_view message;
  // How docs/limits.md says so.
  std::string_view documented_as;
};

const std::vector<Refusal>& allowed_refusals();

// Whether the statement left everything as it was.
bool only_read(const std::string& statement, const Answer& answer);

}  // namespace cleave::test::differential
