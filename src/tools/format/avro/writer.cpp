#include "tools/format/avro/writer.h"

#include "tools/format/avro/from_connect.h"

namespace cleave::format::avro {
namespace {

// One for all subjects, since it keeps the memory of the largest message.
decode::JsonParser& parser() {
  thread_local decode::JsonParser shared;
  return shared;
}

}  // namespace

Writer::Writer(Registry& registry, std::string subject)
    : registry_(registry), subject_(std::move(subject)) {}

void Writer::learn(std::string_view message) {
  const decode::Json& whole = parser().parse(message);
  plain_ = {schema_from_connect(whole["schema"], /*wide=*/false), nullptr, std::nullopt};
  wide_ = {schema_from_connect(whole["schema"], /*wide=*/true), nullptr, std::nullopt};
  opening_ = message.substr(0, whole["payload"].offset);
}

bool Writer::write_as(Version& version, const decode::Json& payload, std::string& out) {
  if (!version.codec) version.codec = std::make_unique<Codec>(parse_schema({version.schema}));
  if (version.refused || !version.codec->take(payload)) return false;
  if (!version.id) version.id = registry_.enter(subject_, version.schema);
  version.refused = !version.id;
  if (version.id) version.codec->encode(*version.id, out);
  return !version.refused;
}

void Writer::write(std::string_view message, std::string& out) {
  if (opening_.empty() || !message.starts_with(opening_)) learn(message);
  const decode::Json& payload =
      parser().parse(message.substr(opening_.size(), message.size() - opening_.size() - 1));
  // After a wide version, a registry refuses the plain one of a table that has gained a column.
  if (write_as(plain_, payload, out) || write_as(wide_, payload, out)) return;
  if (!wide_.refused) {
    throw Error(sqlstate::kInternal, "a message does not fit the schema of subject \"{}\"",
                subject_);
  }
  throw Error(sqlstate::kWrongState, "the schema registry refuses the new schema of \"{}\"",
              subject_)
      .with_detail("{}", registry_.refusal())
      .with_hint(
          "If the topic's readers can follow the table's change, set that subject's compatibility "
          "to NONE and start again.");
}

}  // namespace cleave::format::avro
