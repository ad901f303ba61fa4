#pragma once

#include <string_view>
#include <variant>

#include "core/change/batch.h"

namespace cleave::test {

// Adds a message of pgoutput that describes or changes a relation.
inline void merge(change::ChangeBatch& batch, std::string_view message) {
  std::visit(
      [&](const auto& parsed) {
        if constexpr (requires { batch.add(parsed); }) batch.add(parsed);
      },
      change::parse_message(message));
}

}  // namespace cleave::test
