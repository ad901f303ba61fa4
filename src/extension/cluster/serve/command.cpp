#include "core/change/tuple.h"
#include "extension/cluster/serve/operations.h"
#include "extension/pg/function.h"
#include "extension/pg/scope.h"
#include "extension/pg/spi.h"

extern "C" {
#include "catalog/pg_type.h"
#include "executor/spi.h"
}

namespace cleave::extension {
namespace {

const char* served_command = nullptr;

Rows execute(std::string_view text, std::optional<std::string_view> parameter) {
  Datum value = text_datum(parameter.value_or(""));
  Oid type = BYTEAOID;
  served_command = text.data();
  const std::unique_ptr<void, void (*)(void*)> forget(&served_command,
                                                      [](void*) { served_command = nullptr; });
  pg_call([&] {
    SPI_connect();
    const int status = SPI_execute_with_args(text.data(), parameter ? 1 : 0, &type, &value, nullptr,
                                             /*read_only=*/false, 0);
    if (status < 0) elog(ERROR, "a command failed: %s", SPI_result_code_string(status));
  });
  Rows rows = spi_rows();
  pg_call(SPI_finish);
  return rows;
}

}  // namespace

bool is_served_command(const char* text) { return text != nullptr && text == served_command; }

void serve_command(Exchange& exchange) {
  const std::string search_path{exchange.in.text()};
  const std::string_view text = exchange.in.text();
  const bool has_parameter = remote::get<bool>(exchange.in);

  before_own_commands();
  const ActAs role(exchange.role(), search_path.empty() ? kSystemSearchPath : search_path);
  set_locally("jit", "off");
  for (const Row& row :
       execute(text, has_parameter ? std::optional{exchange.in.rest()} : std::nullopt)) {
    std::vector<change::Value> values;
    for (const Row::Field& field : row.fields()) {
      values.push_back(field ? change::Value{change::Value::Kind::text, *field} : change::Value{});
    }
    exchange.out += change::Tuple::encode(values);
  }
  after_own_commands(exchange);
}

}  // namespace cleave::extension
