#include "tools/archive/archive.h"

#include "tools/archive/parallel.h"
#include "tools/feed/sink.h"
#include "tools/program/report.h"

namespace cleave::archive {
namespace {

// By Shelf. Each names a count and, after an underscore, a folder.
constexpr std::array<const char*, 5> kShelves{"stored", "late", "untimed", "encoded", "tombstones"};

// Hadoop ends a line at either.
bool has_line_break(std::string_view text) {
  return text.find('\n') != std::string_view::npos || text.find('\r') != std::string_view::npos;
}

std::string_view on_one_line(std::string_view text, bool encode, std::string& space) {
  space.clear();
  for (const char byte : text) {
    if (byte == '\n' || byte == '\r' || (encode && byte == '%')) {
      space += encode ? fmt::format("%{:02X}", int{byte}) : " ";
    } else {
      space += byte;
    }
  }
  return space;
}

}  // namespace

Archive::Archive(const Output& output, const std::string& source, const std::string& origin)
    : partitioner_(output.partitioner),
      on_commit_(output.on_commit),
      ledger_(output.open_store(), source,
              fmt::format("{} from {}", partitioner_->description(), origin)),
      batch_(ledger_, output.compression),
      registrar_(ledger_, output.on_finish),
      reported_(state().counts),
      had_files_(state().counts["files"] > 0) {
  mark_finished(ledger_.store(), {state().finished.begin(), state().finished.end()});
  for (const std::string& folder : state().topics) topic_in(folder);
  claim_folders();
}

Archive::Topic& Archive::topic_in(const std::string& folder) {
  if (const auto found = by_folder_.find(folder); found != by_folder_.end()) return found->second;
  // A claim waits for the store, so those of many tables are made together, before their commit.
  // The first is made at once, for a wrong output folder to be refused early.
  unclaimed_.push_back(folder);
  if (by_folder_.empty()) claim_folders();
  return by_folder_.emplace(folder, Topic{folder, {ledger_.store(), folder, *partitioner_}})
      .first->second;
}

void Archive::claim_folders() {
  ledger_.claim(unclaimed_);
  unclaimed_.clear();
}

Archive::Destination& Archive::destination_of(const Message& message, Shelf shelf, Folder folder) {
  const std::tuple key{message.partition, shelf, folder};
  if (last_topic_ == nullptr || message.topic != last_name_) {
    auto named = by_name_.find(message.topic);
    if (named == by_name_.end()) {
      named = by_name_.emplace(message.topic, &topic_in(folder_name(message.topic))).first;
    }
    last_topic_ = named->second;
    last_name_ = message.topic;
  } else if (last_destination_ != nullptr && key == last_key_) {
    return *last_destination_;
  }
  Topic& topic = *last_topic_;
  Destination& destination = topic.destinations[key];
  last_key_ = key;
  last_destination_ = &destination;
  if (destination.draft != nullptr) return destination;

  const std::string below = shelf == Shelf::ordinary ? "/" + partitioner_->path(folder) : "";
  if (shelf == Shelf::ordinary && !topic.finalizer.open(folder)) shelf = Shelf::late;
  const std::string name = kShelves.at(static_cast<std::size_t>(shelf));
  const std::string path = topic.folder + (shelf == Shelf::ordinary ? "" : "/_" + name) + below;
  if (had_files_ && begun_.insert(message.partition).second) {
    check_is_new(message, path, shelf == Shelf::late ? topic.folder + below : "");
  }
  return destination = {&batch_.add_file(path, message.partition, message.offset), shelf,
                        &state().counts[name]};
}

// A run that began from the same state began a file with the same message.
void Archive::check_is_new(const Message& message, const std::string& folder,
                           const std::string& other_folder) {
  claim_folders();
  std::vector<std::string> files;
  for (const Compression kind : {Compression::none, Compression::gzip, Compression::zstd}) {
    const std::string name = '/' + file_name(1, message.partition, message.offset, kind);
    files.push_back(folder + name);
    if (!other_folder.empty()) files.push_back(other_folder + name);
  }
  each_in_parallel(files, [&](const std::string& file) {
    if (!ledger_.store().has_file(file)) return;
    throw Error(feed::kUndeliverable, "\"{}\" holds more than its state knows of", address())
        .with_detail("Offset {} of partition {} would be stored again, beside {}.", message.offset,
                     message.partition.value(), file)
        .with_hint(
            "Restore _cleave and the data from one backup, into an empty folder. Or delete that "
            "file and all that are newer.");
  });
}

bool Archive::add(const Message& message) {
  const bool broken = has_line_break(message.text);
  const bool encode = message.tombstone || (broken && !message.time);
  std::optional<Folder> folder;
  Shelf shelf = message.tombstone ? Shelf::tombstones : Shelf::encoded;
  if (!encode) {
    folder = partitioner_->folder_of(message.partition, message.offset, message.time);
    shelf = folder ? Shelf::ordinary : Shelf::untimed;
  }
  const Destination& destination = destination_of(message, shelf, folder.value_or(Folder{}));
  batch_.add_line(*destination.draft,
                  broken || encode ? on_one_line(message.text, encode, line_) : message.text);
  ++*destination.count;
  return destination.shelf == Shelf::ordinary;
}

void Archive::commit(std::span<const Progress> progress) {
  claim_folders();
  batch_.empty() ? ledger_.save() : batch_.commit();
  last_destination_ = nullptr;
  for (auto& [folder, topic] : by_folder_) topic.destinations.clear();
  for (const char* name : {"late", "untimed", "encoded"}) {
    const std::uint64_t count = state().counts[name];
    if (count == reported_[name]) continue;
    program::report_warning(fmt::format("{} messages went to _{}", count - reported_[name], name));
    reported_[name] = count;
  }
  finalize(progress);
  on_commit_();
}

// Only when no file is on its way, so that none can enter a folder after its marker.
void Archive::finalize(std::span<const Progress> progress) {
  const std::vector<Folder> limits = partitioner_->limits(progress);
  std::vector<std::pair<Topic*, std::vector<std::string>>> topics;
  for (auto& [folder, topic] : by_folder_) topics.push_back({&topic, {}});
  each_in_parallel(topics, [&](auto& entry) {
    for (const Folder limit : limits) {
      for (const std::string& path : entry.first->finalizer.close_before(limit)) {
        entry.second.push_back(fmt::format("{}/{}", entry.first->folder, path));
      }
    }
  });
  std::vector<std::string> closed;
  for (const auto& [topic, paths] : topics) closed.insert(closed.end(), paths.begin(), paths.end());
  if (closed.empty()) return;
  // Listed before they are marked, or a kill could leave one marked and never registered.
  state().finished.insert(state().finished.end(), closed.begin(), closed.end());
  ledger_.save();
  mark_finished(ledger_.store(), closed);
  program::report_progress(
      fmt::format("finished {} folders, up to {}", closed.size(), closed.back()));
}

void Archive::register_all(pq::Waiter& waiter) {
  while (registrar_.step()) {
    if (state().finished.empty()) return;
    waiter.sleep_until(after(Milliseconds{2}));
  }
  ledger_.save();
  throw Error(feed::kUndeliverable, "{} finished folders are not registered",
              state().finished.size())
      .with_hint("The messages are stored. Mend the command of --on-finish, and run again.");
}

void Archive::close() {
  commit();
  std::string counts;
  for (const char* name : kShelves) {
    counts += fmt::format("{} {} {}", counts.empty() ? "" : ",", state().counts[name], name);
  }
  program::report_progress("messages since the archive began:" + counts);
}

}  // namespace cleave::archive
