#include "archive/ledger.h"

#include <fcntl.h>

#include <fstream>
#include <iomanip>
#include <sstream>
#include <thread>

#include "feed/sink.h"

namespace cleave::archive {
namespace {

constexpr std::string_view kStateFormat = "cleave archive state 1";
constexpr std::string_view kOwnerFormat = "cleave archive owner 1";
constexpr const char* kHidden = "_cleave";
// A process that was just killed may still be in a write.
constexpr std::chrono::seconds kHandover{2};

Path made(Path folder) {
  make_folder(folder);
  return folder;
}

bool lock_soon(File& file) {
  for (const Deadline limit = after(kHandover); !file.try_lock();) {
    if (Clock::now() >= limit) return false;
    std::this_thread::sleep_for(Milliseconds{10});
  }
  return true;
}

void require_format(std::istream& file, const Path& path, std::string_view format) {
  if (std::string line; std::getline(file, line) && line != format) {
    constexpr std::size_t kMostShown = 40;
    throw Error(sqlstate::kNotSupported, "\"{}\" has an unknown format", path.string())
        .with_detail(R"(It says "{}", and this program reads "{}".)", line.substr(0, kMostShown),
                     format)
        .with_hint("Run the version of cleave that wrote it, or a later one.");
  }
}

}  // namespace

Ledger::Ledger(const Path& out, const std::string& source, const std::string& settings)
    : out_(std::filesystem::absolute(out)),
      source_(source),
      home_(made(out_ / kHidden / source)),
      lock_(home_ / "_lock", O_RDWR | O_CREAT) {
  if (!lock_soon(lock_)) {
    throw Error(sqlstate::kInUse, "another process is archiving this source to \"{}\"",
                out_.string())
        .with_hint("Stop it, or choose another --out.");
  }
  make_folder(staging());
  if (is_there(home_ / "_state")) load();
  if (!state_.topics.empty() && state_.settings != settings) {
    throw Error(sqlstate::kWrongState, "\"{}\" was begun with other settings", out_.string())
        .with_detail("It has {}, and this run asks for {}.", state_.settings, settings)
        .with_hint("Use the same options as before, or choose another --out.");
  }
  state_.settings = settings;
}

void Ledger::load() {
  const Path path = home_ / "_state";
  std::ifstream file(path);
  require_format(file, path, kStateFormat);
  std::getline(file, state_.settings);
  for (std::string word, name; file >> word;) {
    if (word == "end") return;
    if (std::int32_t partition = 0; word == "position" && file >> partition) {
      Position& position = state_.positions[PartitionId{partition}];
      file >> position.major >> position.minor;
    } else if (word == "cluster") {
      file >> std::quoted(state_.cluster);
    } else if (word == "count" && file >> name) {
      file >> state_.counts[name];
    } else if (word == "topic" && file >> name) {
      state_.topics.insert(name);
    } else if (word == "move" && file >> name) {
      file >> state_.moves[name];
    } else if (word == "finished" && file >> name) {
      state_.finished.push_back(name);
    } else {
      break;
    }
  }
  throw Error(sqlstate::kDataCorrupted, "\"{}\" is damaged or cannot be read", path.string())
      .with_hint("Check its permissions, or archive into another --out.");
}

void Ledger::save() const {
  std::string text = fmt::format("{}\n{}\n", kStateFormat, state_.settings);
  if (!state_.cluster.empty()) {
    text +=
        fmt::format("cluster {}\n", (std::ostringstream{} << std::quoted(state_.cluster)).str());
  }
  for (const auto& [partition, at] : state_.positions) {
    text += fmt::format("position {} {} {}\n", partition.value(), at.major, at.minor);
  }
  for (const auto& [name, count] : state_.counts) text += fmt::format("count {} {}\n", name, count);
  for (const std::string& topic : state_.topics) text += fmt::format("topic {}\n", topic);
  for (const auto& [from, to] : state_.moves) text += fmt::format("move {} {}\n", from, to);
  for (const std::string& folder : state_.finished) text += fmt::format("finished {}\n", folder);
  replace_file(home_ / "_state", text + "end\n");
}

void Ledger::claim(const std::string& topic) {
  const Path record = made(out_ / kHidden / "owners" / topic) / "_owner";
  File turn(record.parent_path() / "_lock", O_RDWR | O_CREAT);
  const bool locked = lock_soon(turn);
  if (locked && !is_there(record)) {
    replace_file(record, fmt::format("{}\n{}\n", source_, kOwnerFormat));
  }
  std::ifstream file(record);
  std::string owner;
  std::getline(file, owner);
  // A record without the line has the first format.
  require_format(file, record, kOwnerFormat);
  if (owner != source_) {
    throw Error(feed::kUndeliverable, "another source is archived to \"{}\"",
                (out_ / topic).string())
        .with_detail("Its state is in {}/{}.", kHidden, owner)
        .with_hint("Choose another --out.");
  }
  state_.topics.insert(topic);
}

}  // namespace cleave::archive
