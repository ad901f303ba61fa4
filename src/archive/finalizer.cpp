#include "archive/finalizer.h"

#include <fcntl.h>

#include <algorithm>
#include <limits>

namespace cleave::archive {
namespace {

constexpr const char* kMarker = "_SUCCESS";

bool is_marked(const Path& folder) { return is_there(folder / kMarker); }
bool is_unfinished(const Path& folder) { return is_there(folder) && !is_marked(folder); }

}  // namespace

Finalizer::Finalizer(Path topic, const Partitioner& partitioner)
    : topic_(std::move(topic)), partitioner_(partitioner) {
  if (!is_there(topic_)) return;
  for (std::filesystem::recursive_directory_iterator entry(topic_), end; entry != end; ++entry) {
    if (!entry->is_directory()) continue;
    const std::optional<Folder> folder =
        partitioner_.parse(entry->path().lexically_relative(topic_));
    const bool finished = is_marked(entry->path());
    if (folder || finished || entry.depth() > 0) entry.disable_recursion_pending();
    if (!folder) continue;
    if (!finished) open_.insert(*folder);
    if (const auto last = partitioner_.last_sibling(*folder)) open_.insert(*last);
  }
}

bool Finalizer::open(Folder folder) {
  const Path path = topic_ / partitioner_.path(folder);
  const std::optional<Folder> last = partitioner_.last_sibling(folder);
  if (is_marked(path) || is_marked(path.parent_path())) return false;
  open_.insert(folder);
  if (last) open_.insert(*last);
  return true;
}

std::vector<std::string> Finalizer::close_before(Folder limit) {
  const auto oldest = open_.lower_bound({limit.series, std::numeric_limits<std::int64_t>::min()});
  if (oldest == open_.end()) return {};
  std::vector<std::string> closed;
  for (Folder folder = limit, end = *oldest; end < folder;) {
    folder = partitioner_.previous(folder);
    if (open_.erase(folder) == 0) continue;
    const Path path = partitioner_.path(folder);
    if (partitioner_.last_sibling(folder) == folder && is_unfinished(topic_ / path.parent_path())) {
      closed.push_back(path.parent_path());
    }
    if (is_unfinished(topic_ / path)) closed.push_back(path);
  }
  std::ranges::reverse(closed);
  return closed;
}

void mark_finished(const Path& folder) {
  if (!is_unfinished(folder)) return;
  File(folder / kMarker, O_WRONLY | O_CREAT).sync();
  sync_folder(folder);
}

}  // namespace cleave::archive
