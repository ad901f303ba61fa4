#include "tools/archive/ledger.h"

#include <algorithm>
#include <iomanip>
#include <sstream>

#include "tools/archive/parallel.h"
#include "tools/feed/sink.h"

namespace cleave::archive {
namespace {

// The last is written. Format 1 lacks the lines "topic-id" and "reached".
constexpr std::array<std::string_view, 2> kStateFormats{"cleave archive state 1",
                                                        "cleave archive state 2"};
constexpr std::array<std::string_view, 1> kOwnerFormats{"cleave archive owner 1"};
constexpr const char* kHidden = "_cleave";

void require_format(std::istream& file, const std::string& path,
                    std::span<const std::string_view> formats) {
  if (std::string line; std::getline(file, line) && std::ranges::count(formats, line) == 0) {
    constexpr std::size_t kMostShown = 40;
    throw Error(sqlstate::kNotSupported, "\"{}\" has an unknown format", path)
        .with_detail(R"(It says "{}", and this program reads up to "{}".)",
                     line.substr(0, kMostShown), formats.back())
        .with_hint("Run the version of cleave that wrote it, or a later one.");
  }
}

std::string quoted_line(std::string_view word, const std::string& text) {
  if (text.empty()) return "";
  return fmt::format("{} {}\n", word, (std::ostringstream{} << std::quoted(text)).str());
}

}  // namespace

Ledger::Ledger(std::unique_ptr<Store> store, const std::string& source, const std::string& settings)
    : store_(std::move(store)), source_(source) {
  const std::optional<std::string> text = store_->take(fmt::format("{}/{}", kHidden, source));
  text ? load(*text) : void(state_.reached = 0);
  if (!state_.topics.empty() && state_.settings != settings) {
    throw Error(sqlstate::kWrongState, "\"{}\" was begun with other settings", store_->address(""))
        .with_detail("It has {}, and this run asks for {}.", state_.settings, settings)
        .with_hint("Use the same options as before, or choose another --out.");
  }
  // Positions in another source's WAL, from which nothing was stored.
  if (text && state_.settings != settings) state_.reached.reset();
  state_.settings = settings;
  // Before anything is done on its word, a state must be this owner's own.
  save();
}

void Ledger::load(const std::string& text) {
  const std::string path = store_->address(fmt::format("{}/{}/_state", kHidden, source_));
  std::istringstream file(text);
  require_format(file, path, kStateFormats);
  std::getline(file, state_.settings);
  for (std::string word, name; file >> word;) {
    if (word == "end") return;
    if (std::int32_t partition = 0; word == "position" && file >> partition) {
      Position& position = state_.positions[PartitionId{partition}];
      file >> position.major >> position.minor;
    } else if (word == "reached") {
      file >> state_.reached.emplace();
    } else if (word == "topic-id") {
      file >> std::quoted(state_.topic_id);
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
  throw Error(sqlstate::kDataCorrupted, "\"{}\" is damaged", path)
      .with_hint("Restore the whole folder from a backup, or archive into another --out.");
}

void Ledger::save() {
  std::string text = fmt::format("{}\n{}\n", kStateFormats.back(), state_.settings);
  text += quoted_line("cluster", state_.cluster) + quoted_line("topic-id", state_.topic_id);
  if (state_.reached) text += fmt::format("reached {}\n", *state_.reached);
  for (const auto& [partition, at] : state_.positions) {
    text += fmt::format("position {} {} {}\n", partition.value(), at.major, at.minor);
  }
  for (const auto& [name, count] : state_.counts) text += fmt::format("count {} {}\n", name, count);
  for (const std::string& topic : state_.topics) text += fmt::format("topic {}\n", topic);
  for (const auto& [from, to] : state_.moves) text += fmt::format("move {} {}\n", from, to);
  for (const std::string& folder : state_.finished) text += fmt::format("finished {}\n", folder);
  text += "end\n";
  if (text == saved_) return;
  store_->save_state(text);
  saved_ = std::move(text);
}

void Ledger::claim(const std::vector<std::string>& topics) {
  each_in_parallel(topics, [&](const std::string& topic) { claim_one(topic); });
  state_.topics.insert(topics.begin(), topics.end());
}

void Ledger::claim_one(const std::string& topic) const {
  const std::string record = fmt::format("{}/owners/{}/_owner", kHidden, topic);
  std::istringstream file(
      store_->write_once(record, fmt::format("{}\n{}\n", source_, kOwnerFormats.back())));
  std::string owner;
  std::getline(file, owner);
  // A record without the line has the first format.
  require_format(file, store_->address(record), kOwnerFormats);
  if (owner != source_) {
    throw Error(feed::kUndeliverable, "another source is archived to \"{}\"",
                store_->address(topic))
        .with_detail("Its state is in {}/{}.", kHidden, owner)
        .with_hint("Choose another --out.");
  }
}

}  // namespace cleave::archive
