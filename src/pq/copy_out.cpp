#include "pq/copy_out.h"

#include <libpq-fe.h>

namespace cleave::pq {

void copy_out(Connection& connection, Waiter& waiter, const Sql& statement,
              const std::function<void(std::string_view row)>& take) {
  connection.execute(statement);
  for (;;) {
    char* bytes = nullptr;
    const int length = PQgetCopyData(connection.native(), &bytes, /*async=*/1);
    const std::unique_ptr<char, decltype(&PQfreemem)> row(bytes, PQfreemem);
    if (length < 0) break;
    if (length > 0) {
      take(std::string_view(bytes, length));
      continue;
    }
    const Watch socket = connection.watch();
    waiter.wait({&socket, 1}, kNever);
    if (PQconsumeInput(connection.native()) == 0) {
      throw Error(sqlstate::kConnectionFailure, "the connection was lost during COPY");
    }
  }
  connection.finish();
}

}  // namespace cleave::pq
