// Each owner is a run, named to sort after all runs before it. It writes only keys with its name in
// them, so no request of an earlier run, however late, can overwrite what a later one relies on:
//
//   _run-RUN            its lease, written before it reads the state
//   _state-RUN-NUMBER   each state that it saves; the last in order counts
//   staging/_RUN-NUMBER its staged files
//
// A state is committed if, after writing it, the run sees no later run: any later one is yet to
// read the state, and will find this one. Otherwise the run ends without acting on it, and it is
// for the later run to adopt or not. So all that an ousted run can still do is what was committed.

#include "tools/archive/bucket_store.h"

#include <zlib.h>

#include <algorithm>
#include <random>

#include "tools/archive/lease.h"
#include "tools/archive/parallel.h"
#include "tools/archive/spool.h"
#include "tools/feed/sink.h"

namespace cleave::archive {
namespace {

constexpr std::string_view kRun = "_run-";
// Also begins the plain name in an archive that was copied from a disk, which sorts first.
constexpr std::string_view kState = "_state";

std::string last_of(const Bucket::Listing& listing, std::string_view kind) {
  const auto last = std::find_if(listing.files.rbegin(), listing.files.rend(),
                                 [&](const std::string& name) { return name.starts_with(kind); });
  return last == listing.files.rend() ? "" : *last;
}

std::string run_after(const std::string& lease) {
  const std::uint64_t last = lease.empty() ? 0 : std::strtoull(&lease[kRun.size()], nullptr, 10);
  std::random_device random;
  return fmt::format("{:010}.{:08x}{:08x}", last + 1, random(), random());
}

class BucketStore final : public Store {
 public:
  BucketStore(const BucketAddress& address, Duration term) : bucket_(address), term_(term) {}

  std::string address(const std::string& path) const override { return bucket_.address(path); }
  bool has_file(const std::string& path) const override { return bucket_.has(path); }
  bool has_folder(const std::string& path) const override { return bucket_.has_any_below(path); }
  void make_empty_file(const std::string& path) const override { bucket_.put(path, ""); }

  std::vector<std::string> folders_in(const std::string& path) const override {
    return bucket_.list(path).folders;
  }

  // Of two that bid at once, at least one sees the other's bid. The winner's bid stays.
  std::string write_once(const std::string& path, const std::string& text) const override {
    if (std::optional<std::string> found = bucket_.get(path)) return *found;
    const std::string folder = path.substr(0, path.rfind('/'));
    const std::string bid = fmt::format(
        "_bid-{:08x}", crc32_z(0, reinterpret_cast<const Bytef*>(text.data()), text.size()));
    bucket_.put(folder + '/' + bid, text);
    if (bucket_.list(folder).files == std::vector{bid}) {
      bucket_.put(path, text);
      return text;
    }
    bucket_.remove(folder + '/' + bid);
    if (std::optional<std::string> found = bucket_.get(path)) return *found;
    throw Error(feed::kUndeliverable, "another source was about to claim \"{}\"", address(folder))
        .with_hint("Run again. If that source is gone for good, delete its _bid file there.");
  }

  std::optional<std::string> take(const std::string& home) override {
    home_ = home;
    const std::string last_run = last_of(bucket_.list(home_), kRun);
    if (!last_run.empty() && !Lease::is_over(bucket_, at_home(last_run), term_)) {
      throw owned_elsewhere(*this);
    }
    run_ = run_after(last_run);
    lease_.emplace(bucket_, at_home(lease_name()), term_);
    // A run that is being ousted may remove a state, but only once it has a later one.
    for (std::string gone;;) {
      const std::string state = last_of(list_as_owner(), kState);
      if (state.empty()) return std::nullopt;
      if (std::optional<std::string> text = bucket_.get(at_home(state))) return text;
      if (std::exchange(gone, state) == state) throw inconsistent(state);
    }
  }

  void save_state(const std::string& text) override {
    const std::string name = fmt::format("{}-{}-{:012}", kState, run_, ++saves_);
    bucket_.put(at_home(name), text);
    std::vector<std::string> files = list_as_owner().files;
    if (!std::ranges::binary_search(files, name)) throw inconsistent(name);
    std::erase_if(files, [&](const std::string& file) {
      return !(file.starts_with(kState) && file < name) &&
             !(file.starts_with(kRun) && file < lease_name());
    });
    for (const std::string& file : files) bucket_.remove(at_home(file));
  }

  std::string staged_name(std::uint64_t number) const override {
    return fmt::format("_{}-{}", run_, number);
  }

  void append(const std::string& staged, std::string_view bytes) override {
    spool_.append(staged, bytes);
  }

  // A batch is far smaller than the 5 GB that one request may upload or copy.
  void seal(const std::vector<std::string>& staged) override {
    each_in_parallel(
        staged, [&](const std::string& name) { bucket_.put(staging(name), spool_.body(name)); });
    spool_.clear();
  }

  void move(const Moves& moves) override {
    if (moves.empty()) return;
    // Stores differ in how they refuse to copy what is not there.
    std::vector<std::string> names = bucket_.list(at_home("staging")).files;
    std::erase_if(names, [&](const std::string& name) { return !moves.contains(name); });
    each_in_parallel(names, [&](const std::string& name) {
      if (!bucket_.copy(staging(name), moves.at(name))) {
        list_as_owner();
        if (!bucket_.has(moves.at(name))) throw inconsistent("staging/" + name);
      }
    });
    each_in_parallel(names, [&](const std::string& name) { bucket_.remove(staging(name)); });
    // A file of this run's that the list lacks would be discarded by the next.
    for (const auto& [name, place] : moves) {
      if (!name.starts_with('_' + run_) || std::ranges::binary_search(names, name)) continue;
      list_as_owner();
      throw inconsistent("staging/" + name);
    }
  }

  void discard_staged() override {
    std::vector<std::string> names = bucket_.list(at_home("staging")).files;
    // Only a list that was taken as the owner has no file of a later run.
    list_as_owner();
    each_in_parallel(names, [&](const std::string& name) { bucket_.remove(staging(name)); });
  }

 private:
  std::string at_home(const std::string& name) const { return home_ + '/' + name; }
  std::string staging(const std::string& name) const { return at_home("staging/" + name); }
  std::string lease_name() const { return std::string(kRun) + run_; }

  Bucket::Listing list_as_owner() const {
    Bucket::Listing listing = bucket_.list(home_);
    const std::string last_run = last_of(listing, kRun);
    if (last_run < lease_name()) throw inconsistent(lease_name());
    if (last_run == lease_name()) return listing;
    throw Error(feed::kUndeliverable, "another process is archiving this source to \"{}\"",
                address(""))
        .with_detail("It has taken over from this one, and goes on from the last commit.")
        .with_hint("Run only one.");
  }

  Error inconsistent(const std::string& name) const {
    return Error(feed::kUndeliverable, "the store has lost sight of \"{}\"", address(at_home(name)))
        .with_detail("It was deleted, or the store's lists lag behind its writes.")
        .with_hint("Leave _cleave alone, and use a store with strongly consistent lists.");
  }

  Bucket bucket_;
  Duration term_;
  std::string home_;
  std::string run_;
  std::uint64_t saves_ = 0;
  std::optional<Lease> lease_;
  Spool spool_;
};

}  // namespace

std::unique_ptr<Store> bucket_store(const BucketAddress& address, Duration term) {
  return std::make_unique<BucketStore>(address, term);
}

}  // namespace cleave::archive
