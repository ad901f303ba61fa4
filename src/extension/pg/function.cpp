#include "extension/pg/function.h"

extern "C" {
#include "funcapi.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/syscache.h"
}

namespace cleave::extension {
namespace {

std::string argument_name(Oid function, int position) {
  const char* name = pg_call([&]() -> const char* {
    HeapTuple definition = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));
    Oid* types = nullptr;
    char** names = nullptr;
    char* modes = nullptr;
    get_func_arg_info(definition, &types, &names, &modes);
    ReleaseSysCache(definition);
    return names != nullptr ? names[position] : nullptr;
  });
  return name != nullptr ? name : fmt::format("argument {}", position + 1);
}

}  // namespace

Datum Call::datum(int position) const {
  if (is_null(position)) {
    throw Error(sqlstate::kNullNotAllowed, "{} must not be NULL",
                argument_name(info_->flinfo->fn_oid, position));
  }
  return info_->args[position].value;
}

std::string_view Call::bytes_of(Datum varlena) {
  const bytea* value = pg_call([&] { return DatumGetByteaPP(varlena); });
  return {VARDATA_ANY(value), VARSIZE_ANY_EXHDR(value)};
}

std::vector<Datum> Call::elements_of(Datum array) {
  ArrayIterator iterator =
      pg_call([&] { return array_create_iterator(DatumGetArrayTypeP(array), 0, nullptr); });
  std::vector<Datum> elements;
  Datum element = 0;
  bool is_null = false;
  while (pg_call(array_iterate, iterator, &element, &is_null)) {
    if (is_null) throw Error(sqlstate::kNullNotAllowed, "the array must not contain NULL");
    elements.push_back(element);
  }
  return elements;
}

Datum text_datum(std::string_view text) {
  return PointerGetDatum(
      pg_call(cstring_to_text_with_len, text.data(), static_cast<int>(text.size())));
}

}  // namespace cleave::extension
