#include "tools/archive/disk_store.h"

#include <fcntl.h>

#include <set>
#include <thread>

#include "core/base/clock.h"
#include "tools/archive/parallel.h"

namespace cleave::archive {
namespace {

// A process that was just killed may still be in a write.
constexpr std::chrono::seconds kHandover{2};

bool lock_soon(File& file) {
  for (const Deadline limit = after(kHandover); !file.try_lock();) {
    if (Clock::now() >= limit) return false;
    std::this_thread::sleep_for(Milliseconds{10});
  }
  return true;
}

class DiskStore final : public Store {
 public:
  explicit DiskStore(const Path& folder) : root_(std::filesystem::absolute(folder)) {}

  std::string address(const std::string& path) const override {
    return path.empty() ? root_ : root_ / path;
  }

  bool has_file(const std::string& path) const override { return is_there(root_ / path); }
  bool has_folder(const std::string& path) const override { return is_there(root_ / path); }

  std::vector<std::string> folders_in(const std::string& path) const override {
    std::vector<std::string> names;
    if (!has_folder(path)) return names;
    for (const auto& entry : std::filesystem::directory_iterator(root_ / path)) {
      if (entry.is_directory()) names.push_back(entry.path().filename());
    }
    return names;
  }

  void make_empty_file(const std::string& path) const override {
    File(root_ / path, O_WRONLY | O_CREAT).sync();
    sync_folder((root_ / path).parent_path());
  }

  std::string write_once(const std::string& path, const std::string& text) const override {
    const Path file = root_ / path;
    make_folder(file.parent_path());
    File turn(file.parent_path() / "_lock", O_RDWR | O_CREAT);
    if (lock_soon(turn) && !is_there(file)) replace_file(file, text);
    return contents_of(file);
  }

  std::optional<std::string> take(const std::string& home) override {
    home_ = root_ / home;
    make_folder(home_);
    if (!lock_soon(lock_.emplace(home_ / "_lock", O_RDWR | O_CREAT))) throw owned_elsewhere(*this);
    make_folder(staging());
    adopt_numbered_states();
    if (!is_there(home_ / "_state")) return std::nullopt;
    return contents_of(home_ / "_state");
  }

  void save_state(const std::string& text) override { replace_file(home_ / "_state", text); }

  std::string staged_name(std::uint64_t number) const override {
    return fmt::format("_{}", number);
  }

  void append(const std::string& staged, std::string_view bytes) override {
    File file(staging() / staged, O_WRONLY | O_CREAT | O_APPEND);
    file.write(bytes);
    file.start_sync();
  }

  void seal(const std::vector<std::string>& staged) override {
    each_in_parallel(staged,
                     [&](const std::string& name) { File(staging() / name, O_WRONLY).sync(); });
    sync_folder(staging());
  }

  void move(const Moves& moves) override {
    // A killed run may have made a folder, or moved a file, and not synced.
    std::set<Path> changed;
    for (const auto& [name, place] : moves) {
      const Path target = root_ / place;
      if (is_there(staging() / name)) {
        make_folder_unsynced(target.parent_path());
        move_file(staging() / name, target);
      }
      if (!is_there(target)) continue;
      for (Path above = place; !above.empty();) changed.insert(above = above.parent_path());
    }
    const std::vector<Path> folders(changed.begin(), changed.end());
    each_in_parallel(folders, [&](const Path& folder) { sync_folder(root_ / folder); });
  }

  void discard_staged() override {
    for (const auto& entry : std::filesystem::directory_iterator(staging())) {
      std::filesystem::remove(entry);
    }
  }

 private:
  Path staging() const { return home_ / "staging"; }

  // An archive that was copied from a bucket has these, and the last one counts.
  void adopt_numbered_states() const {
    std::set<Path> states;
    for (const auto& entry : std::filesystem::directory_iterator(home_)) {
      if (entry.path().filename().string().starts_with("_state-")) states.insert(entry);
    }
    for (const Path& state : states) move_file(state, home_ / "_state");
  }

  Path root_;
  Path home_;
  std::optional<File> lock_;
};

}  // namespace

std::unique_ptr<Store> disk_store(const Path& folder) {
  return std::make_unique<DiskStore>(folder);
}

}  // namespace cleave::archive
