#pragma once

#include "extension/pg/guard.h"

// Defines a function that SQL can call. The body is C++: it may throw, and it sees `call`.
//
//   CLEAVE_FUNCTION(cleave_cancel) { cancel(JobId{call.int8(0)}); return kVoid; }
#define CLEAVE_FUNCTION(name)                                            \
  static Datum name##_body(const ::cleave::extension::Call& call);       \
  extern "C" {                                                           \
  PG_FUNCTION_INFO_V1(name);                                             \
  PGDLLEXPORT Datum name(PG_FUNCTION_ARGS) {                             \
    return ::cleave::extension::pg_entry(                                \
        [&] { return name##_body(::cleave::extension::Call{fcinfo}); }); \
  }                                                                      \
  }                                                                      \
  static Datum name##_body([[maybe_unused]] const ::cleave::extension::Call& call)

namespace cleave::extension {

inline constexpr Datum kVoid = 0;

// The arguments of a SQL function. Reading one that is NULL throws, naming it.
class Call {
 public:
  explicit Call(FunctionCallInfo info) : info_(info) {}

  FunctionCallInfo info() const { return info_; }
  bool is_null(int position) const { return info_->args[position].isnull; }

  Datum datum(int position) const;
  Oid oid(int position) const { return DatumGetObjectId(datum(position)); }
  bool boolean(int position) const { return DatumGetBool(datum(position)); }
  std::int32_t int4(int position) const { return DatumGetInt32(datum(position)); }
  std::int64_t int8(int position) const { return DatumGetInt64(datum(position)); }
  // A text or bytea argument, valid until the function returns.
  std::string_view bytes(int position) const { return bytes_of(datum(position)); }
  std::string text(int position) const { return std::string{bytes(position)}; }
  // The elements of an array argument, none of which may be NULL.
  std::vector<Datum> array(int position) const { return elements_of(datum(position)); }

  Datum return_null() const {
    info_->isnull = true;
    return 0;
  }

  static std::string_view bytes_of(Datum varlena);
  static std::vector<Datum> elements_of(Datum array);

 private:
  FunctionCallInfo info_;
};

Datum text_datum(std::string_view text);

}  // namespace cleave::extension
