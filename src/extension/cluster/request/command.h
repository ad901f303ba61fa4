#pragma once

// SQL on a worker, within the current transaction. Each statement sees all that the transaction
// has done there. Inside InternalWrites, what it writes is cleave's own there too.

#include "core/base/session.h"
#include "extension/cluster/transaction/transaction.h"

namespace cleave::extension {

class NodeSession final : public Session {
 public:
  // Statements run as the superuser, with only system names visible. As with catalog_session(),
  // no function of a user's may run in them.
  explicit NodeSession(NodeId node, Access access = Access::write) : node_(node), access_(access) {}
  // Statements run as the role of that name, which must exist on the node, and cannot leave it.
  NodeSession(NodeId node, std::string role, std::string search_path)
      : node_(node), role_(std::move(role)), search_path_(std::move(search_path)) {}

  Rows query(const Sql& statement) override;
  // Returns at once, so that several nodes work side by side. The bytes, if any, are $1.
  Reply start(const Sql& statement, std::optional<std::string_view> parameter = {});
  static Rows rows_of(const Reply& reply);

 private:
  NodeId node_;
  Access access_ = Access::write;
  std::string role_;
  std::string search_path_;
};

}  // namespace cleave::extension
