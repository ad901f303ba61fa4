#include "tools/sync/fit.h"

#include <algorithm>
#include <limits>

#include "tools/feed/table_format.h"
#include "tools/program/report.h"
#include "tools/sync/config/spelling.h"
#include "tools/sync/source_decoder.h"

namespace cleave::sync {
namespace {

constexpr std::int64_t kAlways = std::numeric_limits<std::int64_t>::max();
constexpr std::size_t kOtherTablesKept = 100'000;

}  // namespace

Fit::Fit(const Context& context, const SourceConfig& source, std::string topic, Brokers& brokers)
    : context_(context), source_(source), topic_(std::move(topic)), brokers_(brokers) {
  for (const Mapping& mapping : source.mappings) {
    if (mapping.topic == topic_) tables_[mapping.source_table] = &context.targets.of(mapping).shape;
  }
}

std::optional<Error> Fit::objection(const Decoded& decoded, const Record& record,
                                    const Pipeline& pipeline) {
  if (!decoded.unmapped.empty()) return judge_table(decoded.unmapped);
  if (decoded.table == nullptr) return std::nullopt;
  if (decoded.source_table != named_.second || decoded.source_space != named_.first) {
    if (auto error = judge_namesake(decoded)) return error;
  }
  const bool sparse = source_.format == Format::maxwell || decoded.is_document;
  for (const std::string_view field : decoded.surplus) {
    if (auto error = judge_surplus(*decoded.table, field)) return error;
  }
  for (const std::size_t column : decoded.absent) {
    if (auto error = judge_absent(*decoded.table, column, record, pipeline, sparse)) return error;
    if (decoded.is_document) continue;
    if (auto error = judge_default(*decoded.table, column)) return error;
  }
  return std::nullopt;
}

std::optional<Error> Fit::judge_table(std::string_view name) {
  if (other_tables_.contains(name) || source_.ignored_tables.contains(std::string(name))) {
    return std::nullopt;
  }
  const std::string folded = lower_case(name);
  const Mapping* similar = nullptr;
  for (const Mapping& mapping : source_.mappings) {
    const std::string mapped = lower_case(mapping.source_table);
    if (within_edits(mapped, folded, 1)) similar = &mapping;
    if (mapped != folded) continue;
    return mapping.target.location
        .error(R"(the mapping has "{}", but the message is of "{}")", mapping.source_table, name)
        .with_hint("Spell it as the message does, or add {} to {}.ignored.tables.", name,
                   source_.name);
  }
  if (similar != nullptr) {
    program::report_warning(
        similar->target.location
            .error(R"(the mapping has "{}", and the messages of "{}" are skipped)",
                   similar->source_table, name)
            .message());
  }
  if (other_tables_.size() == kOtherTablesKept) other_tables_.clear();
  other_tables_.emplace(name);
  return std::nullopt;
}

// Tables whose names differ only in what Kafka does not allow get one topic. Any other table has
// been routed there on purpose.
std::optional<Error> Fit::judge_namesake(const Decoded& decoded) {
  const std::string& mapped = tables_.begin()->first;
  const std::string name = fmt::format("{}.{}", decoded.source_space, decoded.source_table);
  const bool can_be_mapped =
      std::ranges::count(name, '.') == 1 && name.find_first_of("*?%`\"") == std::string::npos;
  if (name != mapped && can_be_mapped && feed::topic_name(name) == feed::topic_name(mapped)) {
    return Error(kUnreadable, R"(the mapping has "{}", but the message is of "{}")", mapped, name)
        .with_hint(
            "Spell it as the message does. If those are two tables, send each to a topic of "
            "its own, with a new snapshot.");
  }
  named_ = {std::string(decoded.source_space), std::string(decoded.source_table)};
  return std::nullopt;
}

std::optional<Error> Fit::judge_surplus(const Shape& shape, std::string_view field) {
  auto& ignored = ignored_[shape.id];
  if (ignored.contains(field)) return std::nullopt;
  if (is_listed(source_.ignored_fields, shape, field) ||
      context_.targets.of(shape).generated.contains(lower_case(field))) {
    ignored.emplace(field);
    return std::nullopt;
  }
  return Error(sqlstate::kUndefinedColumn, "table {} has no column for field \"{}\"",
               to_sql(shape.name).text(), field)
      .with_hint("Add the column and start again, or add {}.{} to {}.ignored.fields.",
                 source_table_of(shape), field, source_.name);
}

// Debezium names every column that the source has, so a later message with it shows that it was
// added since. Maxwell may leave nulls out, as a document does, so there any sign will do.
std::optional<Error> Fit::judge_absent(const Shape& shape, std::size_t column, const Record& record,
                                       const Pipeline& pipeline, bool sparse) {
  const Column key{shape.id, column};
  const auto excused = [&] {
    const auto found = excused_.find(key);
    return found != excused_.end() && found->second >= record.timestamp;
  };
  if (excused()) return std::nullopt;
  const std::string& name = shape.columns[column].name;
  bool always = is_listed(source_.optional_columns, shape, name);
  if (!always && sparse) {
    brokers_.patiently([&] {
      always =
          connect_to_target(context_.config, brokers_.waiter())
              .value<bool>(sql(R"(SELECT EXISTS (
          SELECT FROM {}, pg_attribute a WHERE attrelid = {} AND attname = {} AND NOT atthasdef
            AND num_nonnulls({}.{}) > 0))",
                               shape.name, shape.id, Text{name}, shape.name, Identifier{name}));
    });
  }
  if (always) excused_[key] = kAlways;
  if (!always) search(sparse ? Positions{} : pipeline.committed(), excused);
  if (excused()) return std::nullopt;
  return Error(sqlstate::kUndefinedColumn, "the messages have no field for column \"{}\" of {}",
               name, to_sql(shape.name).text())
      .with_hint("Rename or drop the column, or add {}.{} to {}.optional.columns to load nulls.",
                 source_table_of(shape), name, source_.name);
}

// The source has given the row its default if the column was added later, or if MySQL's row image
// is minimal. But Maxwell may also have left a null out, and a default may be the time of day.
std::optional<Error> Fit::judge_default(const Shape& shape, std::size_t column) {
  if (nullable_.contains({shape.id, column})) return std::nullopt;
  const std::string& name = shape.columns[column].name;
  bool has_default = false;
  if (!is_listed(source_.optional_columns, shape, name)) {
    brokers_.patiently([&] {
      has_default =
          connect_to_target(context_.config, brokers_.waiter())
              .value<bool>(sql("SELECT EXISTS (SELECT FROM pg_attribute WHERE attrelid = {}"
                               " AND attname = {} AND atthasdef)",
                               shape.id, Text{name}));
    });
  }
  if (!has_default) {
    nullable_.emplace(shape.id, column);
    return std::nullopt;
  }
  return Error(sqlstate::kUndefinedColumn,
               "the message does not say whether column \"{}\" of {} is NULL or has its default",
               name, to_sql(shape.name).text())
      .with_hint("{} To load nulls, add {}.{} to {}.optional.columns.",
                 source_.format == Format::maxwell
                     ? "MySQL needs binlog_row_image = FULL, and Maxwell output_nulls = true."
                     : "Drop the column until the older messages are loaded.",
                 source_table_of(shape), name, source_.name);
}

void Fit::search(const Positions& from, const std::function<bool()>& found) {
  const std::unique_ptr<Decoder> decoder =
      decoder_for(context_, source_, tables_, brokers_.waiter());
  std::vector<change::Value> values;
  brokers_.scan(topic_, from, [&](const kafka::Delivery& message) {
    Decoded decoded;
    try {
      decoded = decoder->decode(message.key, message.value);
    } catch (const Error& error) {
      if (!blames_the_message(error)) throw;
    }
    if (decoded.table == nullptr || !decoded.event.row) return true;
    decoded.event.row->decode(values);
    const bool maxwell = source_.format == Format::maxwell;
    const bool sparse = maxwell || decoded.is_document;
    for (std::size_t column = 0; column < values.size(); ++column) {
      const bool named =
          maxwell && !decoded.event.creates
              ? values[column].kind == change::Value::Kind::text
              : std::ranges::count(decoded.absent, column) == 0 &&
                    (!sparse || values[column].kind != change::Value::Kind::unchanged);
      if (!named) continue;
      std::int64_t& until = excused_[{decoded.table->id, column}];
      until = std::max(until, sparse ? kAlways : message.timestamp);
    }
    return !found();
  });
}

bool Fit::is_listed(const std::set<std::string>& list, const Shape& shape,
                    std::string_view name) const {
  return list.contains("*") || std::ranges::any_of(tables_, [&](const auto& table) {
           return table.second->id == shape.id &&
                  (list.contains(table.first + ".*") ||
                   list.contains(fmt::format("{}.{}", table.first, name)));
         });
}

std::string Fit::source_table_of(const Shape& shape) const {
  return std::ranges::find(tables_, shape.id, [](const auto& table) { return table.second->id; })
      ->first;
}

}  // namespace cleave::sync
