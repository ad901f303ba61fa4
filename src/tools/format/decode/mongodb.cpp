#include "tools/format/decode/mongodb.h"

#include "tools/format/decode/edit.h"
#include "tools/format/decode/extended_json.h"

namespace cleave::format::decode {
namespace {

[[noreturn]] void refuse_partial_update(std::string_view cause) {
  throw Error(kUnreadable, "a partial update cannot be applied: {}", cause)
      .with_hint(
          "Set capture.mode=change_streams_update_full and "
          "capture.mode.full.update.type=post_image in the connector.");
}

const Json& parse_document(JsonParser& parser, const Json& text) {
  const Json& document = parser.parse(text.text);
  if (document.is_object()) return document;
  throw Error(kUnreadable, "\"{}\" does not hold a document", text.name);
}

// Null for a text that only a string can have.
const char* look_of(std::string_view id) {
  const bool hex = id.find_first_not_of("0123456789abcdef-") == std::string_view::npos;
  if (hex && id.size() == 24) return "an ObjectId";
  if (hex && id.size() == 36) return "a UUID";
  if (is_json_number(id)) return "a number";
  if (id == "true" || id == "false") return "a boolean";
  if (id.starts_with("{\"")) return "a document";
  if (id.starts_with("\\x")) return "bytes";
  const bool dated =
      id.size() >= 10 && id[4] == '-' && id[7] == '-' && is_json_number(id.substr(0, 4));
  return dated ? "a date" : nullptr;
}

}  // namespace

DocumentReader::DocumentReader(const Shape& shape, TupleWriter& tuples)
    : shape_(shape), tuples_(tuples), columns_(shape) {
  std::vector<std::size_t> key;
  std::vector<std::size_t> others;
  for (std::size_t column = 0; column < shape.columns.size(); ++column) {
    (shape.columns[column].in_key ? key : others).push_back(column);
  }
  if (key.size() == 1) id_column_ = key.front();
  if (others.size() == 1 && shape.columns[others.front()].type->is_json()) {
    document_column_ = others.front();
  }
}

bool DocumentReader::recognizes(const Json& message) {
  const Json& source = message["source"];
  if (const Json* connector = source.find("connector")) return connector->text == "mongodb";
  return message["after"].is_string() || message.find("patch") != nullptr ||
         message.find("updateDescription") != nullptr || source.find("rs") != nullptr ||
         source.find("collection") != nullptr;
}

bool DocumentReader::needs_key(const Json& message) { return !message["after"].is_string(); }

Event DocumentReader::read(const Json& message, const Json& key) {
  surplus_.clear();
  absent_.clear();
  Event event = event_of(message, key);
  if (!id_column_ || shape_.columns[*id_column_].type->is_json()) return event;
  event.id_look = look_of((event.row ? *event.row : *event.old_key).at(*id_column_).bytes);
  event.id_is_string = (event.row ? row_ : identity_)[*id_column_].value->is_string();
  return event;
}

Event DocumentReader::event_of(const Json& message, const Json& key) {
  Event event;
  if (message["op"].text == "d") {
    take_identity(message, key, identity_);
    event.old_key = tuples_.key(identity_);
    return event;
  }
  if (message["after"].is_string()) {
    take_row(parse_document(document_parser_, message["after"]));
    if (!id_column_ && message["before"].is_string()) {
      take_identity(message, key, identity_);
      event.old_key = tuples_.key_if_changed(identity_, row_);
    }
    event.row = tuples_.row(row_);
    return event;
  }
  edits_.assign(shape_.columns.size(), {});
  if (message["patch"].is_string()) {
    take_patch(parse_document(document_parser_, message["patch"]));
  } else if (message["updateDescription"].is_object()) {
    take_description(message["updateDescription"]);
  } else {
    refuse_partial_update("the message has neither the document nor what changed in it");
  }
  for (std::size_t column = 0; column < edits_.size(); ++column) {
    if (edits_[column].empty()) continue;
    row_[column] = {.edit = edits_[column]};
    event.needs_lookup = true;
  }
  if (!tuples_.has_key(row_)) {
    take_identity(message, key, identity_);
    for (std::size_t column = 0; column < row_.size(); ++column) {
      if (shape_.columns[column].in_key) row_[column] = identity_[column];
    }
  }
  event.row = tuples_.row(row_);
  return event;
}

void DocumentReader::take_document(const Json& document, Fields& fields) {
  columns_.match(document, no_schema(), fields);
  if (id_column_) fields[*id_column_] = {in_one_spelling(document.find("_id"))};
  if (document_column_) fields[*document_column_] = {&document};
}

void DocumentReader::take_row(const Json& document) {
  take_document(document, row_);
  if (document_column_) return;
  surplus_.assign(columns_.surplus().begin(), columns_.surplus().end());
  std::erase(surplus_, "_id");
  for (std::size_t column = 0; column < row_.size(); ++column) {
    if (row_[column].value == nullptr && !shape_.columns[column].in_key) absent_.push_back(column);
  }
}

void DocumentReader::take_identity(const Json& message, const Json& key, Fields& fields) {
  // The first versions of the connector called it _id.
  const Json& id = key.find("id") != nullptr ? key["id"] : key["_id"];
  if (id_column_ && id.is_string()) {
    fields.assign(shape_.columns.size(), {});
    fields[*id_column_] = {in_one_spelling(&identity_parser_.parse(id.text))};
    return;
  }
  const Json& known = message["before"].is_string() ? message["before"] : message["filter"];
  if (known.is_string()) return take_document(parse_document(identity_parser_, known), fields);
  if (id_column_) throw Error(kUnreadable, "the message's key does not name a document");
  throw Error(kUnreadable, "the message has only _id, and the primary key has several columns")
      .with_hint("Set capture.mode=change_streams_update_full_with_pre_image in the connector.");
}

// An entry of the operations log: operators, or a document that replaces the old one.
void DocumentReader::take_patch(const Json& patch) {
  if (patch.size == 0 || !(*patch.begin()).name.starts_with('$')) {
    return take_row(patch);
  }
  start_partial_update();
  for (const Json& operation : patch) {
    if (operation.name == "$v") continue;
    if (!operation.is_object() || (operation.name != "$set" && operation.name != "$unset")) {
      refuse_partial_update(fmt::format("it has the operator {}", excerpt(operation.name)));
    }
    for (const Json& field : operation)
      set(field.name, operation.name == "$set" ? &field : nullptr);
  }
}

// An array is shortened before its elements are set.
void DocumentReader::take_description(const Json& description) {
  start_partial_update();
  for (const Json& array : description["truncatedArrays"]) {
    std::string_view path = array["field"].text;
    const Json& size = array.find("size") != nullptr ? array["size"] : array["newSize"];
    if (const auto column = column_at(path))
      add_shortening(edit_of(*column, array["field"].text), path, size.text);
  }
  for (const Json& path : description["removedFields"]) set(path.text, nullptr);
  if (const Json& updated = description["updatedFields"]; !updated.is_null()) {
    for (const Json& field : parse_document(document_parser_, updated)) set(field.name, &field);
  }
}

void DocumentReader::start_partial_update() {
  row_.assign(shape_.columns.size(), {.unchanged = true});
}

// The connector spells an id in one way in the key, and in another in the document.
const Json* DocumentReader::in_one_spelling(const Json* id) {
  if (id == nullptr || id->is_string()) return id;
  id_.clear();
  append_canonical(id_, *id);
  return &id_parser_.parse(id_);
}

// The column that holds what is at a dotted path, if one does. Leaves the path within its value.
std::optional<std::size_t> DocumentReader::column_at(std::string_view& path) {
  if (path.empty()) refuse_partial_update("it changes a field without a name");
  if (document_column_) return document_column_;
  const std::string_view field = path.substr(0, path.find('.'));
  const std::optional<std::size_t> column = columns_.column_of(field);
  if (!column || column == id_column_) return std::nullopt;
  if (shape_.columns[*column].in_key) {
    refuse_partial_update(fmt::format("it changes {}, a part of the primary key", excerpt(path)));
  }
  path.remove_prefix(std::min(field.size() + 1, path.size()));
  return column;
}

std::string& DocumentReader::edit_of(std::size_t column, std::string_view path) {
  if (shape_.columns[column].type->is_json()) return edits_[column];
  refuse_partial_update(fmt::format("it changes a part of column \"{}\", at {}",
                                    shape_.columns[column].name, excerpt(path)));
}

void DocumentReader::set(std::string_view path, const Json* value) {
  std::string_view within = path;
  const std::optional<std::size_t> column = column_at(within);
  const std::string_view field = path.substr(0, path.find('.'));
  if (!column && value != nullptr && field != "_id" && !columns_.column_of(field))
    surplus_.push_back(field);
  if (!column) return;
  if (within.empty() && edits_[*column].empty()) {
    row_[*column] = {value};
  } else if (value != nullptr) {
    add_setting(edit_of(*column, path), within, *value);
  } else {
    add_removal(edit_of(*column, path), within);
  }
}

}  // namespace cleave::format::decode
