#include "archive/archive.h"

#include "feed/sink.h"
#include "program/report.h"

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
      ledger_(output.folder, source,
              fmt::format("{} from {}", partitioner_->description(), origin)),
      batch_(ledger_, output.compression),
      registrar_(ledger_, output.on_finish),
      reported_(state().counts) {
  for (const std::string& folder : state().finished) mark_finished(ledger_.out() / folder);
  for (const std::string& folder : state().topics) topic_in(folder);
}

Archive::Topic& Archive::topic_in(const std::string& folder) {
  if (const auto found = by_folder_.find(folder); found != by_folder_.end()) return found->second;
  ledger_.claim(folder);
  return by_folder_.emplace(folder, Topic{folder, {ledger_.out() / folder, *partitioner_}})
      .first->second;
}

Archive::Destination& Archive::destination_of(const Message& message, Shelf shelf, Folder folder) {
  auto named = by_name_.find(message.topic);
  if (named == by_name_.end()) {
    named = by_name_.emplace(message.topic, &topic_in(folder_name(message.topic))).first;
  }
  Topic& topic = *named->second;
  Destination& destination = topic.destinations[{message.partition, shelf, folder}];
  if (destination.draft != nullptr) return destination;

  const std::string below = shelf == Shelf::ordinary ? "/" + partitioner_->path(folder) : "";
  if (shelf == Shelf::ordinary && !topic.finalizer.open(folder)) shelf = Shelf::late;
  const std::string name = kShelves.at(static_cast<std::size_t>(shelf));
  const std::string path = topic.folder + (shelf == Shelf::ordinary ? "" : "/_" + name) + below;
  return destination = {&batch_.add_file(path, message.partition, message.offset), shelf,
                        &state().counts[name]};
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
  if (!batch_.empty()) batch_.commit();
  for (auto& [folder, topic] : by_folder_) topic.destinations.clear();
  for (const char* name : {"late", "untimed", "encoded"}) {
    const std::uint64_t count = state().counts[name];
    if (count == reported_[name]) continue;
    program::report_warning(fmt::format("{} messages went to _{}", count - reported_[name], name));
    reported_[name] = count;
  }
  finalize(progress);
}

// Only when no file is on its way, so that none can enter a folder after its marker.
void Archive::finalize(std::span<const Progress> progress) {
  std::vector<std::string> closed;
  for (const Folder limit : partitioner_->limits(progress)) {
    for (auto& [folder, topic] : by_folder_) {
      for (const std::string& path : topic.finalizer.close_before(limit)) {
        closed.push_back(fmt::format("{}/{}", folder, path));
      }
    }
  }
  if (closed.empty()) return;
  // Listed before they are marked, or a kill could leave one marked and never registered.
  state().finished.insert(state().finished.end(), closed.begin(), closed.end());
  ledger_.save();
  for (const std::string& folder : closed) mark_finished(ledger_.out() / folder);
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
  ledger_.save();
  std::string counts;
  for (const char* name : kShelves) {
    counts += fmt::format("{} {} {}", counts.empty() ? "" : ",", state().counts[name], name);
  }
  program::report_progress("messages since the archive began:" + counts);
}

}  // namespace cleave::archive
