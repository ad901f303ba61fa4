#include "tools/stream/snapshot.h"

#include <algorithm>

#include "core/change/copy_row.h"
#include "core/pq/copy_out.h"
#include "tools/feed/event_writer.h"
#include "tools/program/report.h"
#include "tools/stream/table_formats.h"

namespace cleave::stream {
namespace {

constexpr std::uint64_t kRowsPerSend = 1000;

Error layout_changed() {
  return {sqlstate::kStartOver, "the published tables changed while the slots were being made"};
}

}  // namespace

std::string layout_of(Session& coordinator, const Source& source) {
  const Sql placement = has_cleave(coordinator)
                            ? sql("SELECT (shard_id, node_id)::text FROM cleave.shards"
                                  "  JOIN member ON table_name::oid = relation"
                                  " UNION ALL SELECT node_id::text FROM cleave.nodes")
                            : sql("SELECT ''");
  return coordinator.value<std::string>(sql(
      R"({} SELECT sha256(convert_to(string_agg(fact, ' ' ORDER BY fact), 'UTF8')) FROM (
             SELECT (oid, oid::regclass, relkind, relfilenode, ARRAY(
                        SELECT (attname, atttypid)::text FROM pg_attribute
                        WHERE attrelid = relation AND attnum > 0 ORDER BY attnum))::text
             FROM pg_class JOIN member ON oid = relation
             UNION ALL {}) facts (fact))",
      with_published_relations(source), placement));
}

Snapshot::Snapshot(const Source& source, Session& coordinator, Readers& readers,
                   const std::string& layout, pq::Waiter& waiter)
    : source_(source), readers_(readers), waiter_(waiter) {
  // The reader takes the locks itself. Were they another session's, its COPY could queue behind a
  // TRUNCATE that waits for them, and the server would see no deadlock.
  Session& reader = readers.at(kCoordinator).connection;
  try {
    lock_tables(reader);
  } catch (const Error& error) {
    if (error.state() == sqlstate::kUndefinedTable) throw layout_changed();
    throw;
  }
  if (layout_of(coordinator, source) != layout) throw layout_changed();
  describe_tables(reader);
}

// Not before the slots: making one waits for every writer, and so for a TRUNCATE that waits here.
void Snapshot::lock_tables(Session& reader) {
  std::vector<QualifiedName> names;
  for (const Row& table : reader.query(
           sql("SELECT schemaname, tablename FROM pg_publication_tables WHERE pubname = {}",
               Text{source_.publication}))) {
    names.push_back({table.get<std::string>(0), table.get<std::string>(1)});
  }
  if (names.empty()) return;
  // Gives way before the server would end a deadlock at the application's cost.
  reader.execute(
      sql("SET lock_timeout = 500; LOCK TABLE {} IN ACCESS SHARE MODE;"
          "SET lock_timeout = 0; SET cleave.initial_copy = own",
          names));
}

void Snapshot::describe_tables(Session& reader) {
  TableFormats formats(source_, reader, reader);
  const bool on_15 = reader.value<int>(sql("SHOW server_version_num")) / 10000 == 15;
  for (const Row& table : reader.query(sql(
           R"(SELECT schemaname, tablename, relkind = 'p', coalesce(rowfilter, 'true'),
                     coalesce(attnames, ARRAY[]::name[])
              FROM pg_publication_tables JOIN pg_namespace n ON nspname = schemaname
                   JOIN pg_class c ON (relnamespace, relname) = (n.oid, tablename)
              WHERE pubname = {} ORDER BY 1, 2)",
           Text{source_.publication}))) {
    change::TableDetails details{{table.get<std::string>(0), table.get<std::string>(1)}, {}};
    std::vector<Identifier> names;
    const std::vector<std::string> published = reader.values<std::string>(
        sql("SELECT unnest({}::name[])", Text{table.get<std::string>(4)}));
    const CatalogTable catalog = read_table(reader, details.name);
    for (const CatalogColumn& column : catalog.columns) {
      // On PostgreSQL 15 the view also lists generated columns, which pgoutput leaves out.
      if (std::ranges::count(published, column.name) == 0 || (column.generated && on_15)) continue;
      details.columns.push_back({column.name, column.type, column.modifier, /*in_key=*/false});
      names.push_back({column.name});
    }
    tables_.push_back({formats.of(details).format, names.size(),
                       sql("COPY (SELECT {} FROM {} {} WHERE {}) TO STDOUT", names,
                           table.get<bool>(2) ? Sql{} : sql("ONLY"), details.name,
                           Sql::verbatim(table.get<std::string>(3)))});
  }
}

void Snapshot::deliver(feed::Sink& sink, bool supersede) {
  std::uint64_t rows = 0;
  for (auto& [node, reader] : readers_) {
    feed::EventWriter writer(node, sink);
    writer.begin_snapshot(reader.slot_start, reader.taken_at);
    // The coordinator is the first node.
    if (supersede && node == kCoordinator) {
      for (const Table& table : tables_) writer.truncate(table.format);
    }
    for (const Table& table : tables_) {
      change::CopyRowReader parser(table.columns);
      pq::copy_out(reader.connection, waiter_, table.copy, [&](std::string_view line) {
        writer.read(table.format, parser.read(line));
        if (++rows % kRowsPerSend != 0 && !sink.full()) return;
        for (sink.send(); sink.full(); sink.send()) wait_for(sink);
      });
    }
  }
  for (sink.send(); sink.pending(); sink.send()) wait_for(sink);
  program::report_progress(fmt::format("the snapshot is delivered: {} rows", rows));
}

void Snapshot::wait_for(feed::Sink& sink) {
  std::vector<pq::Watch> sockets;
  if (const std::optional<pq::Watch> watch = sink.watch()) sockets.push_back(*watch);
  waiter_.wait(sockets, after(feed::Sink::kPollPeriod));
}

}  // namespace cleave::stream
