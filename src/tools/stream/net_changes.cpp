#include "tools/stream/net_changes.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <filesystem>

namespace cleave::stream {
namespace {

// A transaction can be of any size, so large blocks are files, which the kernel can write out.
class SpillingMemory final : public std::pmr::memory_resource {
  static constexpr std::size_t kLargestOnHeap = 8U << 20U;

  void* do_allocate(std::size_t size, std::size_t alignment) override {
    if (size <= kLargestOnHeap) return std::pmr::new_delete_resource()->allocate(size, alignment);
    std::string name = std::filesystem::temp_directory_path() / "cleave-XXXXXX";
    const int file = mkstemp(name.data());
    int failure = file < 0 ? errno : 0;
    void* block = MAP_FAILED;
    if (file >= 0) {
      unlink(name.c_str());
      failure = posix_fallocate(file, 0, static_cast<off_t>(size));
      if (failure == 0) block = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
      if (failure == 0) failure = errno;
      close(file);
    }
    if (block != MAP_FAILED) return block;
    throw Error(sqlstate::kIoError, "cannot keep a large transaction in {}: {}", name,
                std::strerror(failure))
        .with_hint("Set TMPDIR to a folder with more room.");
  }

  void do_deallocate(void* block, std::size_t size, std::size_t alignment) override {
    if (size <= kLargestOnHeap) {
      return std::pmr::new_delete_resource()->deallocate(block, size, alignment);
    }
    munmap(block, size);
  }

  bool do_is_equal(const memory_resource& other) const noexcept override { return this == &other; }
};

std::pmr::memory_resource* spilling_memory() {
  static SpillingMemory memory;
  return &memory;
}

std::string encoded(feed::RowValues row) { return change::Tuple::encode({row.begin(), row.end()}); }

}  // namespace

NetChanges::NetChanges(const feed::TableFormat& table)
    : table_(table), memory_(spilling_memory()) {}

void NetChanges::remove(feed::RowValues row, Lsn position) {
  Key& key = key_of(row, position);
  const std::string bytes = encoded(row);
  // If the first row with this key is just the same, it does not matter which of them has gone.
  if (const auto found = std::ranges::find(key.arrived, bytes); found != key.arrived.end()) {
    key.arrived.erase(found);
  } else {
    key.left = keep(bytes);
  }
}

void NetChanges::add(feed::RowValues row, Lsn position) {
  key_of(row, position).arrived.push_back(keep(encoded(row)));
}

NetChanges::Key& NetChanges::key_of(feed::RowValues row, Lsn position) {
  table_.write_key(text_, row);
  auto found = by_text_.find(text_);
  if (found == by_text_.end()) {
    keys_.push_back({std::nullopt, std::pmr::vector<std::string_view>(&memory_), position});
    found = by_text_.emplace(keep(text_), &keys_.back()).first;
  }
  found->second->position = position;
  return *found->second;
}

std::string_view NetChanges::keep(std::string_view bytes) {
  char* copy = static_cast<char*>(memory_.allocate(bytes.size(), 1));
  return {copy, bytes.copy(copy, bytes.size())};
}

bool NetChanges::write_next(feed::EventWriter& writer) {
  // Deletes come first, because keys that are equal can be spelled apart, as 1.0 and 1.00.
  if (written_ == 2 * keys_.size()) return false;
  const bool deleting = written_ < keys_.size();
  const Key& key = keys_[written_++ % keys_.size()];
  if (deleting != key.arrived.empty()) return true;
  writer.at(key.position);
  if (key.left) change::Tuple(*key.left).decode(old_);
  if (deleting && key.left) writer.remove(table_, old_);
  for (const std::string_view row : key.arrived) {
    change::Tuple(row).decode(row_);
    key.left ? writer.update(table_, old_, row_) : writer.insert(table_, row_);
  }
  return true;
}

}  // namespace cleave::stream
