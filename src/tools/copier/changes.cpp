#include "tools/copier/changes.h"

#include <algorithm>

#include "core/change/message.h"
#include "tools/copier/publication.h"
#include "tools/stream/columns.h"

namespace cleave::copier {
namespace {

// The types from here on have other ids on each node.
constexpr change::TypeId kFirstLocalType{10000};

}  // namespace

Changes::Changes(const Task& task, Session& node, pq::ChangeSource& stream, Applier& applier,
                 PartitionAudit* audit)
    : task_(task), node_(node), stream_(stream), applier_(applier), audit_(audit) {}

std::optional<Changes::Event> Changes::read(Deadline deadline) {
  std::optional<Event> event = stream_.read(deadline);
  if (!event || !event->message) return event;
  if (audit_ != nullptr) audit_->note(*event->message);
  if (event->message->starts_with('R')) event->message = describe(*event->message);
  if (event->message->starts_with('U')) event->message = complete(*event->message);
  return event;
}

void Changes::ask_position() {
  if (asking_.due()) stream_.ask_position();
}

// Only one that is checked at once, and is older than every change that the slot can still send:
// otherwise two rows may have had the same key.
std::set<std::string> Changes::primary_key(const Table& table) {
  const stream::CatalogTable now = stream::read_table(node_, table.source);
  const bool sent = std::ranges::all_of(now.primary_key, [&](const std::string& name) {
    return std::ranges::count(table.columns, name, &Column::name) > 0;
  });
  if (now.primary_key.empty() || now.deferrable || !sent) return {};
  const bool old = node_.value<bool>(sql(
      R"(SELECT count(*) > 0 FROM pg_constraint k WHERE conrelid = to_regclass({}) AND contype = 'p'
         AND age(k.xmin) > (SELECT age(catalog_xmin) FROM pg_replication_slots WHERE slot_name = {}))",
      Text{to_sql(table.source).text()}, Text{*task_.slot}));
  if (!old) return {};
  return {now.primary_key.begin(), now.primary_key.end()};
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
    if (descriptions_.contains(relation)) throw altered(details.name, "It was renamed.");
    if (audit_ != nullptr) audit_->note_partition(relation);
    return message;
  }
  const bool keyed = std::ranges::any_of(details.columns, &change::ColumnDetails::in_key);
  std::set<std::string> key;
  if (!keyed && !keyless_.contains(relation)) key = primary_key(*table);
  if (!keyed && key.empty()) keyless_.insert(relation);
  const auto unfit = [&](const std::string& column, std::string_view how) {
    return altered(details.name, fmt::format(R"(Column "{}" {}. The target is at {}.)", column, how,
                                             applier_.stored().text()));
  };
  for (const Column& column : table->columns) {
    if (std::ranges::count(details.columns, column.name, &change::ColumnDetails::name) == 0)
      throw unfit(column.name, "is gone from the source");
  }
  load::TargetTable target{table->target, {}, table->target_partitioned};
  rewritten_ = "R";
  append_number(rewritten_, relation.value());
  rewritten_.append(2, '\0').append("d");  // no names, and an identity by key
  append_number(rewritten_, static_cast<std::uint16_t>(details.columns.size()));
  for (const change::ColumnDetails& given : details.columns) {
    const auto column = std::ranges::find(table->columns, given.name, &Column::name);
    if (column == table->columns.end()) throw unfit(given.name, "is new in the source");
    if (column->modifier != given.modifier ||
        std::min(column->type, kFirstLocalType) != std::min(given.type, kFirstLocalType)) {
      throw unfit(given.name, "has another type");
    }
    const bool in_key = given.in_key || key.contains(given.name);
    target.columns.push_back({{column->name}, Sql::verbatim(column->type_name), in_key});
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
  const auto number = static_cast<int>(table - task_.tables.begin());
  applier_.describe(relation, number, std::move(target));
  if (audit_ != nullptr) audit_->note_table(relation, number);
  return rewritten_;
}

std::string_view Changes::complete(std::string_view message) {
  const auto update = std::get<change::Update>(change::parse_message(message));
  if (!update.old || !update.row.has_unchanged()) return message;
  // The new row ends the message.
  rewritten_ = message.substr(0, message.size() - update.row.bytes().size());
  rewritten_ += update.row.completed_from(*update.old, /*only_key=*/true);
  return rewritten_;
}

}  // namespace cleave::copier
