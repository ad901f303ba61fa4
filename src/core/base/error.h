#pragma once

#include <fmt/core.h>

#include <array>
#include <exception>
#include <string>
#include <string_view>
#include <utility>

namespace cleave {

// The five characters by which SQL classifies an error.
class SqlState {
 public:
  constexpr explicit SqlState(std::string_view code) { code.copy(code_.data(), code_.size()); }

  constexpr std::string_view text() const { return {code_.data(), code_.size()}; }
  constexpr bool in_class_of(SqlState other) const {
    return text().substr(0, 2) == other.text().substr(0, 2);
  }
  constexpr bool operator==(const SqlState&) const = default;

 private:
  std::array<char, 5> code_{'X', 'X', '0', '0', '0'};
};

namespace sqlstate {
inline constexpr SqlState kCannotConnect{"08001"};
inline constexpr SqlState kConnectionFailure{"08006"};
inline constexpr SqlState kProtocolViolation{"08P01"};
inline constexpr SqlState kNotSupported{"0A000"};
inline constexpr SqlState kNullNotAllowed{"22004"};
inline constexpr SqlState kInvalidParameter{"22023"};
inline constexpr SqlState kActiveTransaction{"25001"};
inline constexpr SqlState kDependentObjects{"2BP01"};
inline constexpr SqlState kSerializationFailure{"40001"};
inline constexpr SqlState kDeadlock{"40P01"};
inline constexpr SqlState kInsufficientPrivilege{"42501"};
inline constexpr SqlState kUndefinedColumn{"42703"};
inline constexpr SqlState kUndefinedObject{"42704"};
inline constexpr SqlState kDatatypeMismatch{"42804"};
inline constexpr SqlState kWrongObjectType{"42809"};
inline constexpr SqlState kUndefinedTable{"42P01"};
inline constexpr SqlState kOutOfMemory{"53200"};
inline constexpr SqlState kTooManyConnections{"53300"};
inline constexpr SqlState kLimitExceeded{"53400"};
inline constexpr SqlState kWrongState{"55000"};
inline constexpr SqlState kInUse{"55006"};
inline constexpr SqlState kLockNotAvailable{"55P03"};
inline constexpr SqlState kCancelled{"57014"};
inline constexpr SqlState kAdminShutdown{"57P01"};
inline constexpr SqlState kIoError{"58030"};
inline constexpr SqlState kInternal{"XX000"};
inline constexpr SqlState kDataCorrupted{"XX001"};
// cleave's own: the source changed in a way that makes the rows copied so far useless.
inline constexpr SqlState kStartOver{"55CL1"};
}  // namespace sqlstate

// An error in the server's three parts: what failed, why, and the way out.
//
//   throw Error(sqlstate::kInvalidParameter, "cannot split shard {}", id).with_hint("...");
class Error : public std::exception {
 public:
  template <class... Args>
  Error(SqlState state, fmt::format_string<Args...> message, Args&&... args)
      : state_(state), message_(fmt::format(message, std::forward<Args>(args)...)) {}

  template <class... Args>
  Error with_detail(fmt::format_string<Args...> text, Args&&... args) && {
    detail_ = fmt::format(text, std::forward<Args>(args)...);
    return std::move(*this);
  }

  template <class... Args>
  Error with_hint(fmt::format_string<Args...> text, Args&&... args) && {
    hint_ = fmt::format(text, std::forward<Args>(args)...);
    return std::move(*this);
  }

  const char* what() const noexcept override { return message_.c_str(); }
  const SqlState& state() const { return state_; }
  const std::string& message() const { return message_; }
  const std::string& detail() const { return detail_; }
  const std::string& hint() const { return hint_; }

 private:
  SqlState state_;
  std::string message_;
  std::string detail_;
  std::string hint_;
};

}  // namespace cleave
