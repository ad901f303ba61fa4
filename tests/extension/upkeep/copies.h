#pragma once

// Physical copies of a server.

#include "support/installation.h"
#include "support/sandbox.h"
#include "support/server.h"
#include "support/wait.h"

namespace cleave::test {

// A base backup, with a port of its own. It is stopped.
class Backup : public Server {
 public:
  explicit Backup(const Server& original, const Command& options = {}) {
    crash();
    const std::filesystem::path data = data_directory();
    const std::string settings = read_file(data / "postgresql.conf");
    std::filesystem::remove_all(data);
    Command command{"pg_basebackup",     "--dbname", original.conninfo(), "--pgdata", data,
                    "--checkpoint=fast", "--no-sync"};
    command.insert(command.end(), options.begin(), options.end());
    output_of(as_owner_of(data.parent_path(), command));
    write_file(data / "postgresql.conf", settings);
  }

  void add_settings(const std::string& lines) const {
    const std::filesystem::path file = data_directory() / "postgresql.conf";
    write_file(file, read_file(file) + lines + "\n");
  }

  // The original's own WAL serves as the archive, so it must keep that.
  void start_recovery_to(const std::string& point, const Server& original) {
    add_settings(
        fmt::format("restore_command = 'cp {}/pg_wal/%f %p'\nrecovery_target_name = '{}'\n"
                    "recovery_target_action = promote\nrecovery_target_timeline = current",
                    original.data_directory().string(), point));
    write_file(data_directory() / "recovery.signal", "");
    const std::size_t logged = log().size();
    start();
    wait_until("recovery has ended", [&] {
      return log().find("ready to accept connections", logged) != std::string::npos;
    });
  }
};

class Standby : public Backup {
 public:
  explicit Standby(const Server& primary, bool gives_feedback = true)
      : Backup(primary, {"--write-recovery-conf"}), primary_(&primary) {
    add_settings(fmt::format("hot_standby_feedback = {}", gives_feedback));
    start();
  }

  void catch_up() const {
    const auto end = primary_->connect().value<Lsn>(sql("SELECT cleave_internal.flush_wal()"));
    pq::Connection observer = connect();
    wait_until(observer, sql("SELECT pg_last_wal_replay_lsn() >= {}", end));
  }
  void promote() const { connect().execute(sql("SELECT pg_promote()")); }

 private:
  const Server* primary_;
};

}  // namespace cleave::test
