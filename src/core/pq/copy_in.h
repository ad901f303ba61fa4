#pragma once

#include <string>
#include <string_view>

#include "core/pq/connection.h"

namespace cleave::pq {

// A COPY … FROM STDIN in progress. Unless it is finished, the connection is of no further use.
class CopyIn {
 public:
  CopyIn(Connection& connection, Waiter& waiter, const Sql& statement);

  void write(std::string_view bytes);
  // Throws when the server has refused a row.
  void finish();

 private:
  Connection& connection_;
  Waiter& waiter_;
  std::string buffer_;
};

}  // namespace cleave::pq
