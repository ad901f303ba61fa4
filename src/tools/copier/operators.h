#pragma once

// The server prints IS DISTINCT FROM, NULLIF, CASE and a comparison of rows without their
// operators. Read under another search path, such text means another operator, or none.

#include <optional>

#include "core/base/session.h"

namespace cleave::copier {

// The search path under which some definitions are printed and read again.
class OperatorPath {
 public:
  // `objects` is a query of the source for a catalog's OID and an object's. Throws if the target
  // lacks one of their operators.
  OperatorPath(Session& source, Session& target, const Sql& objects);

  // The value of a call in which every name is qualified, since the path has users' schemas.
  std::string printed(const Sql& call) const;
  // For a transaction. It leaves the path as it was.
  Sql around(const Sql& statement) const;

 private:
  Session& source_;
  std::optional<Sql> path_;
};

}  // namespace cleave::copier
