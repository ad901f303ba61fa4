#include "tools/archive/finalizer.h"

#include <algorithm>
#include <limits>
#include <mutex>

#include "tools/archive/parallel.h"

namespace cleave::archive {
namespace {

std::string marker_of(const std::string& folder) { return folder + "/_SUCCESS"; }
std::string parent_of(const std::string& path) { return path.substr(0, path.rfind('/')); }

}  // namespace

Finalizer::Finalizer(const Store& store, std::string topic, const Partitioner& partitioner)
    : store_(store), topic_(std::move(topic)), partitioner_(partitioner) {
  std::mutex mutex;
  // Whether it is a folder of the layout.
  const auto note = [&](const std::string& path) {
    const std::optional<Folder> folder = partitioner_.parse(path);
    if (!folder) return false;
    const bool finished = is_marked(path);
    const std::scoped_lock lock(mutex);
    if (!finished) open_.insert(*folder);
    if (const auto last = partitioner_.last_sibling(*folder)) open_.insert(*last);
    return true;
  };
  const std::vector<std::string> names = store_.folders_in(topic_);
  each_in_parallel(names, [&](const std::string& name) {
    if (name.starts_with('_') || note(name) || is_marked(name)) return;
    for (const std::string& inner : store_.folders_in(topic_ + '/' + name)) {
      note(fmt::format("{}/{}", name, inner));
    }
  });
}

bool Finalizer::is_marked(const std::string& path) const {
  return store_.has_file(marker_of(topic_ + '/' + path));
}

bool Finalizer::open(Folder folder) {
  if (filling_.contains(folder)) return true;
  const std::string path = partitioner_.path(folder);
  const std::optional<Folder> last = partitioner_.last_sibling(folder);
  if (is_marked(path) || (last && is_marked(parent_of(path)))) return false;
  filling_.insert(folder);
  open_.insert(folder);
  if (last) open_.insert(*last);
  return true;
}

std::vector<std::string> Finalizer::close_before(Folder limit) {
  std::vector<std::string> closed;
  const auto close = [&](const std::string& path, bool filled) {
    if (filled || (store_.has_folder(topic_ + '/' + path) && !is_marked(path))) {
      closed.push_back(path);
    }
  };
  auto folder = open_.lower_bound({limit.series, std::numeric_limits<std::int64_t>::min()});
  for (; folder != open_.end() && *folder < limit; folder = open_.erase(folder)) {
    const std::string path = partitioner_.path(*folder);
    close(path, filling_.erase(*folder) > 0);
    if (partitioner_.last_sibling(*folder) == *folder) close(parent_of(path), false);
  }
  return closed;
}

void mark_finished(const Store& store, const std::vector<std::string>& folders) {
  // A topic's folders are marked in their order, and the topics side by side.
  std::map<std::string, std::vector<std::string>> by_topic;
  for (const std::string& folder : folders) {
    by_topic[folder.substr(0, folder.find('/'))].push_back(folder);
  }
  const std::vector<std::pair<std::string, std::vector<std::string>>> topics(by_topic.begin(),
                                                                             by_topic.end());
  each_in_parallel(topics, [&](const auto& topic) {
    for (const std::string& folder : topic.second) {
      if (!store.has_file(marker_of(folder)) && store.has_folder(folder)) {
        store.make_empty_file(marker_of(folder));
      }
    }
  });
}

}  // namespace cleave::archive
