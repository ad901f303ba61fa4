#include "tools/format/decode/envelope.h"

namespace cleave::format::decode {
namespace {

constexpr std::size_t kSchemasKept = 8;
constexpr std::size_t kLargestKept = std::size_t{1} << 20U;

}  // namespace

Payload EnvelopeReader::read(std::string_view text) {
  const bool ends_object = text.ends_with('}') && text.size() <= kMaxMessageBytes;
  for (auto each = known_.begin(); ends_object && each != known_.end(); ++each) {
    if (!text.starts_with(each->opening)) continue;
    known_.splice(known_.begin(), known_, each);
    const std::size_t start = each->opening.size();
    return {parser_.parse(text.substr(start, text.size() - start - 1)), each->schema};
  }
  const Json& message = parser_.parse(text);
  const Json* schema = message.size == 2 ? message.find("schema") : nullptr;
  const Json* payload = schema != nullptr ? message.find("payload") : nullptr;
  if (payload == nullptr || !(schema->is_object() || schema->is_null())) {
    return {message, no_schema()};
  }
  uncached_ = read_schema(*schema);
  if (!ends_object || payload < schema || payload->offset > kLargestKept) {
    return {*payload, uncached_};
  }
  if (known_.size() == kSchemasKept) known_.pop_back();
  known_.push_front({std::string(text.substr(0, payload->offset)), std::move(uncached_)});
  return {*payload, known_.front().schema};
}

}  // namespace cleave::format::decode
