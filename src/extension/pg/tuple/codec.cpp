#include "extension/pg/tuple/codec.h"

#include "core/base/cached.h"
#include "extension/pg/invalidation.h"
#include "extension/pg/scope.h"
#include "extension/pg/tuple/portable.h"

extern "C" {
#include "access/htup_details.h"
#include "catalog/pg_type.h"
#include "lib/stringinfo.h"
#include "mb/pg_wchar.h"
#include "tsearch/ts_type.h"
#include "utils/fmgroids.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
#include "utils/typcache.h"
}

namespace cleave::extension {

using Kind = change::Value::Kind;

struct RowCodec::Type {
  Arena arena;
  bool binary = false;
  bool is_varlena = false;
  Oid read_parameter = InvalidOid;
  FmgrInfo writer{};
  FmgrInfo reader{};
};

namespace {

// These two may raise a server error.
FormData_pg_type type_form(Oid type) {
  HeapTuple row = SearchSysCache1(TYPEOID, ObjectIdGetDatum(type));
  if (row == nullptr) elog(ERROR, "cache lookup failed for type %u", type);
  const FormData_pg_type form = *reinterpret_cast<Form_pg_type>(GETSTRUCT(row));
  ReleaseSysCache(row);
  return form;
}

bool has_binary_form(Oid type) {
  const FormData_pg_type form = type_form(getBaseType(type));
  // The two vectors cannot read back an empty one.
  if (form.typsend == InvalidOid || form.typreceive == InvalidOid || form.oid == INT2VECTOROID ||
      form.oid == OIDVECTOROID) {
    return false;
  }
  if (IsTrueArrayType(&form)) return has_binary_form(form.typelem);
  if (form.typtype == TYPTYPE_MULTIRANGE) return has_binary_form(get_multirange_range(form.oid));
  if (form.typtype == TYPTYPE_RANGE) return has_binary_form(get_range_subtype(form.oid));
  if (form.typtype != TYPTYPE_COMPOSITE) return true;
  TupleDesc fields = lookup_rowtype_tupdesc_copy(form.oid, -1);
  for (int at = 0; at < fields->natts; ++at) {
    const FormData_pg_attribute* field = TupleDescAttr(fields, at);
    if (!field->attisdropped && !has_binary_form(field->atttypid)) return false;
  }
  return true;
}

std::shared_ptr<RowCodec::Type> describe_type(Oid id) {
  auto type = std::make_shared<RowCodec::Type>();
  const AllocateIn in_arena(type->arena);
  pg_call([&] {
    // Reading xml would parse it again, under the session's xmloption.
    const Oid base = getBaseType(id);
    const FormData_pg_type form = type_form(base == XMLOID ? TEXTOID : base);
    type->binary = has_binary_form(form.oid);
    type->is_varlena = form.typlen == -1;
    type->read_parameter = form.typelem != InvalidOid ? form.typelem : form.oid;
    fmgr_info(type->binary ? form.typsend : form.typoutput, &type->writer);
    fmgr_info(type->binary ? form.typreceive : form.typinput, &type->reader);
  });
  return type;
}

std::shared_ptr<RowCodec::Type> cached_type(Oid id) {
  // A composite type's fields are in pg_attribute.
  static CatalogWatch watch{TYPEOID, ATTNUM};
  static CachedByKey<Oid, std::shared_ptr<RowCodec::Type>> known;
  return known.get(watch.version(), id, [&] { return describe_type(id); });
}

std::string_view encode(RowCodec::Type& type, Datum value) {
  if (!type.binary) return OutputFunctionCall(&type.writer, value);
  const bytea* bytes = SendFunctionCall(&type.writer, value);
  return {VARDATA(bytes), VARSIZE(bytes) - VARHDRSZ};
}

// Not every version reads back the one that it has sent.
Datum empty_tsquery() {
  void* query = palloc0(HDRSIZETQ);
  SET_VARSIZE(query, HDRSIZETQ);
  return PointerGetDatum(query);
}

Datum decode(RowCodec::Type& type, const change::Value& value) {
  if (type.binary != (value.kind == Kind::binary)) elog(ERROR, "nodes disagree on a column's type");
  // Both kinds of function want a terminating zero, and may write to the bytes.
  const int length = static_cast<int>(value.bytes.size());
  auto* copy = static_cast<char*>(memcpy(palloc(length + 1), value.bytes.data(), length));
  copy[length] = '\0';
  if (!type.binary) return InputFunctionCall(&type.reader, copy, type.read_parameter, -1);
  if (type.reader.fn_oid == F_TSQUERYRECV && length == sizeof(std::int32_t)) return empty_tsquery();
  StringInfoData buffer{copy, length, length + 1, 0};
  const Datum datum = ReceiveFunctionCall(&type.reader, &buffer, type.read_parameter, -1);
  if (buffer.cursor != length) elog(ERROR, "nodes disagree on a column's type");
  return datum;
}

}  // namespace

PortableFormats::PortableFormats(Forms forms) : client_encoding_(pg_get_client_encoding()) {
  if (forms == Forms::text_too) {
    settings_level_ = NewGUCNestLevel();
    for (const auto& [name, value] : kPortableSettings) set_locally(name, value);
    set_locally("search_path", kSystemSearchPath);
  }
  // The binary form of text is in the client's encoding.
  if (client_encoding_ != GetDatabaseEncoding()) SetClientEncoding(GetDatabaseEncoding());
}

PortableFormats::~PortableFormats() {
  if (client_encoding_ != pg_get_client_encoding()) SetClientEncoding(client_encoding_);
  if (settings_level_) AtEOXact_GUC(/*isCommit=*/false, *settings_level_);
}

RowCodec::RowCodec(const std::vector<Oid>& types) {
  for (const Oid type : types) add(type);
}

RowCodec::RowCodec(TupleDesc columns) {
  for (int at = 0; at < columns->natts; ++at) add(TupleDescAttr(columns, at)->atttypid);
}

void RowCodec::add(Oid type) {
  types_.push_back(type != InvalidOid ? cached_type(type) : nullptr);
  if (type == InvalidOid) return;
  ++count_;
  if (!types_.back()->binary) forms_ = PortableFormats::Forms::text_too;
}

void RowCodec::write(const RowValues& row, std::string& out) const { write(row, out, false); }

void RowCodec::write_change(const RowValues& row, std::string& out) const { write(row, out, true); }

void RowCodec::write(const RowValues& row, std::string& out, bool marks_unchanged) const {
  const PortableFormats formats(forms_);
  append_number(out, count_);
  pg_call([&] {
    for (int at = 0; at < std::ssize(types_); ++at) {
      if (!types_[at]) continue;
      Type& type = *types_[at];
      const std::optional<Datum> value = row.get(at);
      if (!value || (marks_unchanged && type.is_varlena && VARATT_IS_EXTERNAL_ONDISK(*value))) {
        out += static_cast<char>(value ? Kind::unchanged : Kind::null);
        continue;
      }
      const std::string_view bytes = encode(type, *value);
      out += static_cast<char>(type.binary ? Kind::binary : Kind::text);
      append_number<std::uint32_t>(out, bytes.size());
      out += bytes;
    }
  });
}

void RowCodec::read(change::Tuple tuple, RowValues& row) const {
  tuple.decode(values_);
  if (values_.size() != count_) {
    throw Error(sqlstate::kDatatypeMismatch, "nodes disagree on the columns of a table")
        .with_detail("A row has {} values instead of {}.", values_.size(), count_)
        .with_hint("Change distributed tables only through the coordinator.");
  }
  const PortableFormats formats(forms_);
  pg_call([&] {
    auto value = values_.begin();
    for (int at = 0; at < std::ssize(types_); ++at) {
      if (!types_[at] || value->kind == Kind::null) {
        row.set(at, std::nullopt);
      } else if (value->kind != Kind::unchanged) {
        row.set(at, decode(*types_[at], *value));
      }
      if (types_[at]) ++value;
    }
  });
}

std::optional<Datum> RowCodec::read_column(change::Tuple tuple, int column) const {
  tuple.decode(values_);
  const change::Value& value =
      values_.at(column - std::count(types_.begin(), types_.begin() + column, nullptr));
  if (value.kind == Kind::null) return std::nullopt;
  const PortableFormats formats(forms_);
  return pg_call(decode, *types_.at(column), value);
}

}  // namespace cleave::extension
