#pragma once

// Caches that last until their source's version changes. Versions start at one. The caller takes
// the version before anything is read, so that a change during the reading is noticed next time.

#include <cstdint>
#include <unordered_map>
#include <utility>

namespace cleave {

template <class Value>
class Cached {
 public:
  template <class Read>
  const Value& get(std::uint64_t version, const Read& read) {
    if (version != version_) {
      value_ = read();
      version_ = version;
    }
    return value_;
  }

  // However stale, for when nothing can be read.
  const Value& last() const { return value_; }

 private:
  Value value_{};
  std::uint64_t version_ = 0;
};

template <class Key, class Value>
class CachedByKey {
 public:
  // `read` may use this cache too.
  template <class Read>
  Value get(std::uint64_t version, const Key& key, const Read& read) {
    if (std::exchange(version_, version) != version || values_.size() > kMostValues)
      values_.clear();
    if (const auto found = values_.find(key); found != values_.end()) return found->second;
    Value value = read();
    if (version == version_) values_.insert_or_assign(key, value);
    return value;
  }

 private:
  // Keys, such as temporary tables, can come and go within one version.
  static constexpr std::size_t kMostValues = 100'000;

  std::unordered_map<Key, Value> values_;
  std::uint64_t version_ = 0;
};

}  // namespace cleave
