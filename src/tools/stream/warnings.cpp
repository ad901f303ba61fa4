#include "tools/stream/warnings.h"

#include <libpq-fe.h>

#include "tools/program/report.h"

namespace cleave::stream {
namespace {

void receive(void* handler, const PGresult* notice) {
  const auto field = [&](int code) -> std::string_view {
    const char* text = PQresultErrorField(notice, code);
    return text != nullptr ? text : "";
  };
  if (field(PG_DIAG_SEVERITY_NONLOCALIZED) != "WARNING") return;
  if (handler == nullptr) return report_server_warning(field(PG_DIAG_MESSAGE_PRIMARY));
  (*static_cast<WarningHandler*>(handler))(field(PG_DIAG_MESSAGE_PRIMARY),
                                           field(PG_DIAG_SOURCE_FUNCTION));
}

}  // namespace

void report_server_warning(std::string_view message) {
  program::report_warning(fmt::format("the server warns: {}", message));
}

void show_warnings(pq::Connection& connection) {
  PQsetNoticeReceiver(connection.native(), receive, nullptr);
}

void divert_warnings(pq::Connection& connection, WarningHandler& handler) {
  PQsetNoticeReceiver(connection.native(), receive, &handler);
}

}  // namespace cleave::stream
