#include "copier/changes.h"

#include <algorithm>

#include "change/message.h"

namespace cleave::copier {
namespace {

// The types from here on have other ids on each node.
constexpr change::TypeId kFirstLocalType{10000};

Error altered(const QualifiedName& table) {
  return Error(sqlstate::kWrongState, "the name or the columns of {} have changed", shown(table))
      .with_hint("Remove the task with --drop, drop or empty the target, and copy the table anew.");
}

}  // namespace

Changes::Changes(const Task& task, Session& target, pq::ChangeSource& stream,
                 load::TableLoader& loader)
    : task_(task),
      stream_(stream),
      loader_(loader),
      had_rows_(target.values<bool>(
          sql("SELECT (SELECT bool_or(had_rows) OR count(*) > 1 FROM cleave_copy.target WHERE "
              "relation = own.relation)"
              " FROM cleave_copy.target own WHERE task_id = {} ORDER BY table_number",
              task.id))) {}

std::optional<Changes::Event> Changes::read(Deadline deadline) {
  std::optional<Event> event = stream_.read(deadline);
  if (!event || !event->message) return event;
  if (event->message->starts_with('R')) event->message = describe(*event->message);
  if (event->message->starts_with('U')) event->message = complete(*event->message);
  return event;
}

void Changes::ask_position() {
  if (asking_.due()) stream_.ask_position();
}

std::string_view Changes::describe(std::string_view message) {
  const RelationId relation =
      std::get<change::Description>(change::parse_message(message)).relation;
  const change::TableDetails details = change::table_details(message);
  const auto table = std::ranges::find_if(task_.tables, [&](const Table& each) {
    return each.source.schema == details.name.schema && each.source.name == details.name.name;
  });
  // A partition is described too, though its changes come as its table's.
  if (table == task_.tables.end()) {
    if (descriptions_.contains(relation)) throw altered(details.name);
    return message;
  }
  if (details.columns.size() != table->columns.size()) throw altered(details.name);
  const bool keyed = std::ranges::any_of(details.columns, &change::ColumnDetails::in_key);
  load::TargetTable target{
      table->target, {}, table->target_partitioned, !had_rows_.at(table - task_.tables.begin())};
  rewritten_ = "R";
  append_number(rewritten_, relation.value());
  rewritten_.append(2, '\0').append("d");  // no names, and an identity by key
  append_number(rewritten_, static_cast<std::uint16_t>(details.columns.size()));
  for (const change::ColumnDetails& given : details.columns) {
    const auto column = std::ranges::find(table->columns, given.name, &Column::name);
    if (column == table->columns.end() || column->modifier != given.modifier ||
        std::min(column->type_id, kFirstLocalType) != std::min(given.type, kFirstLocalType)) {
      throw altered(details.name);
    }
    const bool in_key = keyed ? given.in_key : column->in_primary_key;
    target.columns.push_back({{column->name}, Sql::verbatim(column->type), in_key});
    rewritten_ += static_cast<char>(in_key);
    rewritten_.append(given.name).append(1 + 2 * sizeof(std::uint32_t), '\0');
  }
  if (descriptions_.try_emplace(relation, rewritten_).first->second != rewritten_) {
    throw Error(sqlstate::kWrongState, "the replica identity of {} has changed",
                shown(details.name))
        .with_hint(
            "Run the task again. If that fails too, remove it with --drop, empty the target and "
            "copy anew.");
  }
  loader_.describe(relation, std::move(target));
  return rewritten_;
}

std::string_view Changes::complete(std::string_view message) {
  const auto update = std::get<change::Update>(change::parse_message(message));
  if (!update.old || !update.row.has_unchanged()) return message;
  std::vector<change::Value> old;
  std::vector<change::Value> row;
  update.old->decode(old);
  update.row.decode(row);
  for (std::size_t column = 0; column < row.size(); ++column) {
    using Kind = change::Value::Kind;
    if (row[column].kind == Kind::unchanged && old.at(column).kind == Kind::text)
      row[column] = old[column];
  }
  // The new row ends the message.
  rewritten_ = message.substr(0, message.size() - update.row.bytes().size());
  rewritten_ += change::Tuple::encode(row);
  return rewritten_;
}

}  // namespace cleave::copier
