#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/base/session.h"

namespace cleave {

// The name under which a worker prepares its part of a coordinator's transaction:
// cleave_XID_NODE_SALT. The view cleave_internal.unconfirmed_job takes it apart too.
class PreparedName {
 public:
  PreparedName(std::uint64_t transaction, NodeId node, std::uint64_t salt);

  // Empty for the name of any other prepared transaction.
  static std::optional<PreparedName> parse(std::string_view gid);

  // The coordinator's id of the transaction, with its epoch.
  std::uint64_t transaction() const { return transaction_; }
  const std::string& text() const { return text_; }

  // These three are about a column that is called gid: whether it holds such a name, whether it at
  // least begins like one, and if so its transaction() as text.
  static Sql matches_gid();
  static Sql gid_has_transaction();
  static Sql transaction_of_gid();

  // Those that are prepared in a session's database, as a query and as its result.
  static Sql listing();
  static std::vector<PreparedName> all_in(Session& database);

 private:
  PreparedName(std::uint64_t transaction, std::string_view text)
      : transaction_(transaction), text_(text) {}

  std::uint64_t transaction_;
  std::string text_;
};

inline Sql to_sql(const PreparedName& name) { return to_sql(Text{name.text()}); }

}  // namespace cleave
