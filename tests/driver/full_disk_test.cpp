// Fills a real file system of a job's coordinator, source or target, and leaves it full until the
// job has ended. CLEAVE_EVERY_FAULT=1 does so at every step for each.

#include <fcntl.h>
#include <gmock/gmock.h>
#include <sched.h>
#include <sys/mount.h>
#include <unistd.h>

#include "driver/ordeal.h"
#include "extension/reshard/job_control.h"
#include "support/sandbox.h"

namespace cleave::test {
namespace {

constexpr int kSource = 1;
constexpr int kTarget = 2;
// Just before the copy, the indexes, the catch-up and the swap.
constexpr std::array kSteps{"snapshot_kept", "rows_copied", "indexes_built", "drained"};

// The mounts are then seen only by this process and its children.
bool enter_private_mounts() {
  return unshare(CLONE_NEWNS) == 0 &&
         mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr) == 0;
}

// A folder of a server's, moved to a small file system of its own.
class SmallDisk {
 public:
  SmallDisk(Server& server, std::filesystem::path folder) : folder_(std::move(folder)) {
    const std::filesystem::path copy = new_folder() / "copy";
    server.stop();
    output_of({"cp", "-a", folder_, copy});
    if (mount("tmpfs", folder_.c_str(), "tmpfs", 0, "size=160m") != 0)
      throw std::system_error(errno, std::generic_category(), "mount");
    output_of({"cp", "-aT", copy, folder_});
    std::filesystem::remove_all(copy);
    server.start();
  }
  SmallDisk(const SmallDisk&) = delete;
  SmallDisk& operator=(const SmallDisk&) = delete;
  ~SmallDisk() { umount2(folder_.c_str(), MNT_DETACH); }

  void fill() const {
    const int file = open(filler().c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR);
    for (off_t size = 0, more = off_t{1} << 26U; more > 0;) {
      posix_fallocate(file, size, more) == 0 ? size += more : more /= 2;
    }
    close(file);
  }
  void make_room() const { std::filesystem::remove(filler()); }
  std::uintmax_t room() const { return std::filesystem::space(folder_).available; }

 private:
  std::filesystem::path filler() const { return folder_ / "filler"; }

  std::filesystem::path folder_;
};

// The parameters are the node, and whether it is the disk of its WAL.
class FullDisk : public Ordeal, public testing::WithParamInterface<std::tuple<int, bool>> {
 protected:
  FullDisk() : Ordeal(2) {}

  void SetUp() override {
    if (!enter_private_mounts()) GTEST_SKIP() << "This process may not mount a file system.";
    fill_tables();
    // So that the disk does fill up.
    db.execute(sql("ALTER SYSTEM SET cleave.min_free_space = 0"));
    db.execute(sql("SELECT pg_reload_conf()"));
    Server& server = cluster.node(node).server();
    disk.emplace(server, holds_wal ? server.data_directory() / "pg_wal" : server.data_directory());
    db = cluster.connect();
    // Its files have moved, so the workers take it for a copy.
    if (node == 0 && !holds_wal) db.execute(sql("SELECT cleave.take_over()"));
  }

  void TearDown() override {
    if (disk) cluster.node(node).server().crash();
  }

  // Until it needs a new segment, and so stops.
  void write_wal() const {
    pq::Connection writer = worker(node);
    error_of([&] {
      while (true)
        writer.execute(sql("SELECT pg_logical_emit_message(true, '', ''), pg_switch_wal()"));
    });
  }

  void survive(const std::string& step) {
    db.execute(sql("SELECT cleave_internal.stop_at({})", Text{step}));
    const auto job = db.value<JobId>(move_first_shard("counters", kTarget).call_in_background());
    wait_until(db, sql("SELECT cleave_internal.stopped_process() IS NOT NULL"));
    if (step != "drained") {
      const Sql more =
          sql("SELECT generate_series(max(id) + 1, max(id) + 1000), 0 FROM plain.counters");
      db.execute(sql("INSERT INTO counters {}; INSERT INTO plain.counters {}", more, more));
    }
    disk->fill();
    if (holds_wal) write_wal();
    ask(sql("SELECT cleave_internal.stop_at(NULL)"));
    wait_until("the job has ended", [&] {
      return !ask(sql("SELECT FROM cleave.jobs WHERE job_id = {} AND finished_at IS NOT NULL", job))
                  .empty();
    });
    // A job that needs no more of that disk may still finish.
    const std::string state = state_of_job(job);
    if (state != "done" || holds_wal || (node == kTarget && step != "drained")) {
      EXPECT_THAT(state, testing::ContainsRegex("^failed: .*(No space left|out of disk space)"));
    }
    wait_until("the job's space is free", [&] { return disk->room() > 0; });
    expect_every_row();
    expect_nothing_left();
    disk->make_room();
    db = cluster.connect();
    if (state == "done") run(db, move_first_shard("counters", kSource));
  }

  const int node = std::get<0>(GetParam());
  const bool holds_wal = std::get<1>(GetParam());
  std::optional<SmallDisk> disk;
};

TEST_P(FullDisk, EndsTheJobWithEveryRowAndLeavesNothing) {
  const bool every_step = std::getenv("CLEAVE_EVERY_FAULT") != nullptr;
  for (std::size_t at = 0; at < kSteps.size() && !HasFailure(); ++at) {
    if (!every_step && at != (node + (holds_wal ? 1 : 2)) % kSteps.size()) continue;
    SCOPED_TRACE(kSteps.at(at));
    ASSERT_NO_THROW(survive(kSteps.at(at)));
  }
  run(db, move_first_shard("counters", kTarget));
  expect_every_row();
}

INSTANTIATE_TEST_SUITE_P(OfANode, FullDisk,
                         testing::Combine(testing::Values(0, kSource, kTarget), testing::Bool()));

}  // namespace
}  // namespace cleave::test
