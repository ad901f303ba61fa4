#pragma once

#include <cstdint>
#include <memory>
#include <vector>

namespace cleave::extension {

// The owner of all that features keep for the length of the current transaction. Each has a type
// of its own for that, which is made on first use and destroyed after the steps of the commit or
// the abort.
class Transaction {
 public:
  template <class Part>
  static Part& part() {
    if (slot<Part> == nullptr) {
      current().parts_.emplace_back(new Part{}, [](void* made) {
        slot<Part> = nullptr;
        delete static_cast<Part*>(made);
      });
      slot<Part> = static_cast<Part*>(current().parts_.back().get());
    }
    return *slot<Part>;
  }

  // Null if the transaction has not used it.
  template <class Part>
  static Part* find() {
    return slot<Part>;
  }

  // Differs from one transaction to the next.
  static std::uint64_t serial() { return current().serial_; }

  static void end() {
    Transaction& ended = current();
    ++ended.serial_;
    while (!ended.parts_.empty()) {
      // Off the list before it is destroyed, because a destructor may use another part.
      const auto last = std::move(ended.parts_.back());
      ended.parts_.pop_back();
    }
  }

 private:
  static Transaction& current() {
    static Transaction only;
    return only;
  }

  template <class Part>
  static inline Part* slot = nullptr;

  std::vector<std::unique_ptr<void, void (*)(void*)>> parts_;
  std::uint64_t serial_ = 1;
};

}  // namespace cleave::extension
