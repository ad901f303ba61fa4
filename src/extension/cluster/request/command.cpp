#include "extension/cluster/request/command.h"

#include "core/change/tuple.h"
#include "extension/cluster/request/introduction.h"
#include "extension/cluster/request/request.h"

extern "C" {
#include "access/xact.h"
#include "utils/acl.h"
}

namespace cleave::extension {

Rows NodeSession::query(const Sql& statement) { return rows_of(start(statement)); }

Reply NodeSession::start(const Sql& statement, std::optional<std::string_view> parameter) {
  NodeRequest request(node_, remote::Operation::command);
  request.header.role = role_;
  request.add(search_path_, statement.text(), parameter.has_value());
  request.body += parameter.value_or("");
  if (!role_.empty()) {
    const Oid role = pg_call(get_role_oid, role_.c_str(), /*missing_ok=*/false);
    if (!pg_call(superuser_arg, role)) introduce(role, join(node_, access_));
  }
  Reply reply = request.send(access_);
  // The worker numbers later commands after those that the statement used.
  pg_call([] {
    GetCurrentCommandId(true);
    CommandCounterIncrement();
  });
  return reply;
}

Rows NodeSession::rows_of(const Reply& reply) {
  Rows rows;
  std::vector<change::Value> values;
  for (ByteReader in(reply.bytes()); !in.done();) {
    change::Tuple::read(in).decode(values);
    std::vector<Row::Field> fields(values.size());
    for (std::size_t at = 0; at < values.size(); ++at) {
      if (values[at].kind != change::Value::Kind::null) fields[at] = values[at].bytes;
    }
    rows.emplace_back(std::move(fields));
  }
  return rows;
}

}  // namespace cleave::extension
