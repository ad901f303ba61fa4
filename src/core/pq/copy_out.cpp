#include "core/pq/copy_out.h"

#include <libpq-fe.h>

namespace cleave::pq {

void copy_out(Connection& connection, Waiter& waiter, const Sql& statement,
              const std::function<void(std::string_view row)>& take) {
  connection.execute(statement);
  for (;;) {
    char* bytes = nullptr;
    const int length = PQgetCopyData(connection.native(), &bytes, /*async=*/1);
    const std::unique_ptr<char, decltype(&PQfreemem)> row(bytes, PQfreemem);
    if (length == -1) break;
    if (length > 0) {
      take(std::string_view(bytes, length));
      continue;
    }
    const Watch socket = connection.watch();
    if (length == 0) waiter.wait({&socket, 1}, kNever);
    // When libpq lacks the memory for a row, finish() would have no error to report.
    if (length < 0 || PQconsumeInput(connection.native()) == 0) {
      const std::string_view cause = PQerrorMessage(connection.native());
      throw Error(sqlstate::kConnectionFailure, "the connection was lost during COPY")
          .with_detail("{}", cause.substr(0, cause.find('\n')));
    }
  }
  connection.finish();
}

}  // namespace cleave::pq
