#pragma once

#include "tools/format/decode/fields.h"

namespace cleave::format::decode {

// Makes events of the messages of Debezium's MongoDB connector.
class DocumentReader {
 public:
  DocumentReader(const Shape& shape, TupleWriter& tuples);

  static bool recognizes(const Json& message);
  // Whether the document that changed is named only by the message's key.
  static bool needs_key(const Json& message);

  Event read(const Json& message, const Json& key);
  // As in Decoded, for the last event.
  std::span<const std::string_view> surplus() const { return surplus_; }
  std::span<const std::size_t> absent() const { return absent_; }

 private:
  Event event_of(const Json& message, const Json& key);
  void take_document(const Json& document, Fields& fields);
  void take_row(const Json& document);
  void take_identity(const Json& message, const Json& key, Fields& fields);
  void take_patch(const Json& patch);
  void take_description(const Json& description);
  void start_partial_update();
  const Json* in_one_spelling(const Json* id);
  std::optional<std::size_t> column_at(std::string_view& path);
  std::string& edit_of(std::size_t column, std::string_view path);
  void set(std::string_view path, const Json* value);

  const Shape& shape_;
  TupleWriter& tuples_;
  ColumnMatcher columns_;
  // A key of one column takes _id, whatever its name.
  std::optional<std::size_t> id_column_;
  // The one column besides the key, if it is of a JSON type.
  std::optional<std::size_t> document_column_;
  JsonParser document_parser_;
  JsonParser identity_parser_;
  JsonParser id_parser_;
  std::string id_;
  // For each column.
  std::vector<std::string> edits_;
  Fields row_;
  Fields identity_;
  std::vector<std::string_view> surplus_;
  std::vector<std::size_t> absent_;
};

}  // namespace cleave::format::decode
