#pragma once

// Objects in the server's shared memory. Define each as a global: it is laid out, and made anew
// after a crash, with no further call.

#include <memory>
#include <span>

#include "extension/pg/guard.h"

extern "C" {
#include "storage/lwlock.h"
}

namespace cleave::extension {

class SharedArea {
 public:
  using Count = std::size_t (*)();

  SharedArea(const SharedArea&) = delete;
  SharedArea& operator=(const SharedArea&) = delete;

  // The steps of the server's two hooks.
  static void request_all();
  static void lay_out_all();

 protected:
  SharedArea(const char* name, Count count, std::size_t each, void (*fill)(void*, std::size_t));

  void* memory_ = nullptr;
  std::size_t size_ = 0;

 private:
  friend class Locked;

  static inline SharedArea* first = nullptr;

  SharedArea* next_;
  const char* name_;
  Count count_;
  std::size_t each_;
  void (*fill_)(void*, std::size_t);
  LWLock* lock_ = nullptr;
};

template <class T>
class Shared : public SharedArea {
 public:
  // `count` runs once the server's settings are known.
  explicit Shared(
      const char* name, Count count = []() -> std::size_t { return 1; })
      : SharedArea(name, count, sizeof(T), [](void* memory, std::size_t size) {
          std::uninitialized_value_construct_n(static_cast<T*>(memory), size);
        }) {}

  T* operator->() const { return static_cast<T*>(memory_); }
  std::span<T> all() const { return {operator->(), size_}; }
};

// Holds an area's own lock.
class Locked {
 public:
  explicit Locked(const SharedArea& area, LWLockMode mode = LW_EXCLUSIVE) : lock_(area.lock_) {
    LWLockAcquire(lock_, mode);
  }
  Locked(const Locked&) = delete;
  Locked& operator=(const Locked&) = delete;
  // A server error has let interrupts in again, and leaves the lock to the abort.
  ~Locked() {
    if (InterruptHoldoffCount > 0) LWLockRelease(lock_);
  }

 private:
  LWLock* lock_;
};

}  // namespace cleave::extension
