#include "tools/sync/ledger.h"

#include <unistd.h>

#include <algorithm>
#include <random>

#include "tools/format/bytes.h"

namespace cleave::sync {
namespace {

constexpr int kFormat = 2;

Sql rows_of(const Positions& positions) {
  std::vector<Sql> rows;
  for (const auto& [partition, offset] : positions) {
    rows.push_back(sql("({}, {}::bigint)", partition, offset));
  }
  return sql("(VALUES {}) v (partition, next_offset)", rows);
}

Positions positions_of(const Rows& rows) {
  Positions positions;
  for (const Row& row : rows) positions[row.get<Partition>(0)] = row.get<Offset>(1);
  return positions;
}

Sql bytes_of(std::optional<std::string_view> bytes) {
  if (!bytes) return sql("NULL");
  std::string text;
  format::append_base64(text, *bytes);
  return sql("decode({}, 'base64')", Text{text});
}

void create_ledger(Session& session, const Identifier& schema) {
  // IF NOT EXISTS would ask for the right to create schemas even when this one is there.
  if (session.value<bool>(sql("SELECT to_regnamespace({}) IS NULL", Text{to_sql(schema).text()}))) {
    session.execute(sql("CREATE SCHEMA {}", schema));
  }
  session.execute(sql(R"(
      CREATE TABLE {}.sync_format (version int PRIMARY KEY);
      INSERT INTO {}.sync_format VALUES (1);
      CREATE TABLE {}.offsets (
          source text, group_id text, topic text, partition int,
          next_offset bigint NOT NULL, owner text NOT NULL,
          PRIMARY KEY (source, group_id, topic, partition));
      CREATE TABLE {}.stream_marks (
          source text, group_id text, topic text, partition int, node int,
          commit_lsn pg_lsn NOT NULL, index numeric NOT NULL, ts_ms bigint NOT NULL, message_offset bigint NOT NULL,
          PRIMARY KEY (source, group_id, topic, partition, node));
      CREATE TABLE {}.dead_letters (
          id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
          source text NOT NULL, group_id text NOT NULL, topic text NOT NULL,
          partition int NOT NULL, message_offset bigint NOT NULL, key bytea, value bytea,
          cause text NOT NULL, failed_at timestamptz NOT NULL DEFAULT now()))",
                      schema, schema, schema, schema, schema));
}

// Offsets without an identity take that of the topic in which they are next used.
void update_to_format_2(Session& session, const Identifier& schema) {
  session.execute(sql(R"(
      ALTER TABLE {}.offsets ADD cluster_id text, ADD topic_id text;
      ALTER TABLE {}.stream_marks ADD stream numeric NOT NULL DEFAULT 0,
          DROP CONSTRAINT stream_marks_pkey,
          ADD PRIMARY KEY (source, group_id, topic, partition, stream, node);
      CREATE TABLE {}.notes (
          source text, group_id text, topic text, subject text, place int, note bytea NOT NULL,
          PRIMARY KEY (source, group_id, topic, subject, place));
      UPDATE {}.sync_format SET version = 2)",
                      schema, schema, schema, schema));
}

}  // namespace

void prepare_ledger(Session& session, const Config& config) {
  const QualifiedName format{config.offsets_schema, "sync_format"};
  session.execute(sql("BEGIN; SELECT pg_advisory_xact_lock(hashtext('cleave sync'))"));
  try {
    if (session.value<bool>(sql("SELECT NOT EXISTS (SELECT FROM pg_tables"
                                " WHERE schemaname = {} AND tablename = {})",
                                Text{format.schema}, Text{format.name}))) {
      create_ledger(session, {format.schema});
    }
  } catch (const Error& error) {
    throw Error(error.state(), "cannot create the table of offsets: {}", error.message())
        .with_hint("Set target.state.schema to a schema in which target.user may create tables.");
  }
  const int version = session.value<int>(sql("SELECT version FROM {}", format));
  if (version == 1) update_to_format_2(session, {format.schema});
  session.execute(sql("COMMIT"));
  if (version <= kFormat) return;
  throw Error(sqlstate::kNotSupported, "the offsets in schema \"{}\" have format {}, not {}",
              format.schema, version, kFormat)
      .with_hint("Run the version of cleave that wrote them.");
}

Claim::Claim(const Config& config, const SourceConfig& source, std::string topic)
    : schema_(config.offsets_schema),
      topic_(std::move(topic)),
      scope_(sql("{}, {}, {}", Text{source.name}, Text{source.group}, Text{topic_})) {
  std::random_device random;
  owner_.value = fmt::format("{}-{:08x}{:08x}", getpid(), random(), random());
}

Stored Claim::take(Session& session, const Positions& if_new,
                   const kafka::TopicIdentity& found) const {
  const Identifier schema{schema_};
  const Rows known = session.query(sql(R"(
      SELECT partition, coalesce(cluster_id, ''), coalesce(topic_id, '') FROM {}.offsets
      WHERE (source, group_id, topic) = ({}))",
                                       schema, scope_));
  if (if_new.empty() && !known.empty()) throw refusal("is no longer in Kafka");
  if (if_new.empty()) return {};
  for (const Row& row : known) {
    const kafka::TopicIdentity stored{row.get<std::string>(1), row.get<std::string>(2)};
    if (const auto reason = kafka::mismatch(stored, found)) throw refusal(*reason);
    if (!if_new.contains(row.get<Partition>(0))) throw refusal("has fewer partitions than it had");
  }
  Positions starts = if_new;
  if (known.empty()) {
    for (const char* table : {"stream_marks", "notes"}) {
      session.execute(sql("DELETE FROM {} WHERE (source, group_id, topic) = ({})",
                          QualifiedName{schema_, table}, scope_));
    }
  } else {
    for (auto& [partition, offset] : starts) offset = Offset{0};
  }
  const Rows taken = session.query(sql(R"(
      INSERT INTO {}.offsets AS o SELECT {}, v.*, {}, nullif({}, ''), nullif({}, '') FROM {}
      ON CONFLICT (source, group_id, topic, partition) DO UPDATE
      SET owner = excluded.owner, cluster_id = excluded.cluster_id,
          topic_id = coalesce(excluded.topic_id, o.topic_id)
      RETURNING partition, next_offset)",
                                       schema, scope_, owner_, Text{found.cluster},
                                       Text{found.topic}, rows_of(starts)));
  return {positions_of(taken), found, marks(session)};
}

Error Claim::refusal(std::string_view reason) const {
  return Error(kOtherTopic, "topic \"{}\" {}", topic_, reason)
      .with_detail("Its stored offsets would skip or repeat messages there.")
      .with_hint(
          "Check the brokers. To read this topic from its start, run: DELETE FROM {}.offsets WHERE "
          "(source, group_id, topic) = ({}). If it is a copy with the same offsets, set cluster_id "
          "and topic_id in those rows to NULL.",
          to_sql(Identifier{schema_}).text(), scope_.text());
}

bool Claim::advance(Session& session, const Positions& from, const Positions& to) const {
  const Sql own = sql("(source, group_id, topic, owner) = ({}, {})", scope_, owner_);
  std::vector<Sql> steps;
  for (const auto& [partition, offset] : to) {
    steps.push_back(sql("({}, {}::bigint, {}::bigint)", partition, from.at(partition), offset));
  }
  const Positions moved = positions_of(session.query(sql(R"(
      UPDATE {}.offsets o SET next_offset = v.reached FROM (VALUES {}) v (partition, began, reached)
      WHERE {} AND o.partition = v.partition AND o.next_offset = v.began
      RETURNING o.partition, o.next_offset)",
                                                         Identifier{schema_}, steps, own)));
  if (moved == to) return true;
  const Positions stored =
      positions_of(session.query(sql("SELECT partition, o.next_offset FROM {}.offsets o JOIN {} "
                                     "USING (partition) WHERE {} FOR UPDATE OF o",
                                     Identifier{schema_}, rows_of(to), own)));
  if (moved.empty() && stored == to) return false;
  const auto stuck =
      std::ranges::find_if(to, [&](const auto& each) { return !moved.contains(each.first); });
  throw Error(kFenced, "partition {} of topic \"{}\" has another reader or another offset now",
              stuck->first.value(), topic_);
}

Marks Claim::marks(Session& session) const {
  Marks marks;
  for (const Row& row : session.query(sql(
           R"(SELECT partition, node, commit_lsn, index, ts_ms, message_offset, stream
              FROM {}.stream_marks JOIN {}.offsets USING (source, group_id, topic, partition)
              WHERE (source, group_id, topic) = ({}) AND message_offset < next_offset)",
           Identifier{schema_}, Identifier{schema_}, scope_))) {
    const auto node = row.get<NodeId>(1);
    const auto stream = row.get<std::uint64_t>(6);
    marks.all[{row.get<Partition>(0), stream, node}] = {
        {node, row.get<Lsn>(2), row.get<std::uint64_t>(3), stream},
        std::chrono::sys_time<Milliseconds>{Milliseconds{row.get<std::int64_t>(4)}},
        row.get<Offset>(5)};
  }
  return marks;
}

void Claim::store(Session& session, const Marks& marks) const {
  std::vector<Sql> rows;
  rows.reserve(marks.all.size());
  for (const auto& [place, mark] : marks.all) {
    rows.push_back(sql("({}, {}, {}, {}, {}, {}, {}, {})", scope_, std::get<Partition>(place),
                       mark.stamp.node, mark.stamp.commit, mark.stamp.index,
                       mark.time.time_since_epoch().count(), mark.offset, mark.stamp.stream));
  }
  if (rows.empty()) return;
  session.execute(sql(R"(
      INSERT INTO {}.stream_marks VALUES {}
      ON CONFLICT (source, group_id, topic, partition, stream, node) DO UPDATE
      SET (commit_lsn, index, ts_ms, message_offset) =
          (excluded.commit_lsn, excluded.index, excluded.ts_ms, excluded.message_offset))",
                      Identifier{schema_}, rows));
}

std::vector<std::string> Claim::notes(Session& session, std::string_view subject) const {
  std::vector<std::string> notes;
  for (const std::string& hex : session.values<std::string>(sql(
           R"(SELECT encode(note, 'hex') FROM {}.notes
              WHERE (source, group_id, topic, subject) = ({}, {}) ORDER BY place)",
           Identifier{schema_}, scope_, Text{std::string(subject)}))) {
    format::read_hex(hex, notes.emplace_back());
  }
  return notes;
}

void Claim::set_notes(Session& session, std::string_view subject,
                      const std::vector<std::string>& notes) const {
  const Sql about = sql("{}, {}", scope_, Text{std::string(subject)});
  std::vector<Sql> values;
  values.reserve(notes.size());
  for (const std::string& note : notes) values.push_back(bytes_of(note));
  session.execute(sql(R"(
      DELETE FROM {}.notes WHERE (source, group_id, topic, subject) = ({});
      INSERT INTO {}.notes
      SELECT {}, place, note FROM unnest(ARRAY[{}]::bytea[]) WITH ORDINALITY v (note, place))",
                      Identifier{schema_}, about, Identifier{schema_}, about, values));
}

void Claim::add_dead_letter(Session& session, const Record& record, std::string_view cause) const {
  std::string text = properties::as_utf8(cause);
  std::erase(text, '\0');
  session.execute(sql(R"(INSERT INTO {}.dead_letters
                             (source, group_id, topic, partition, message_offset, key, value, cause)
                         VALUES ({}, {}, {}, {}, {}, {}))",
                      Identifier{schema_}, scope_, record.partition, record.offset,
                      bytes_of(record.key), bytes_of(record.value), Text{text}));
}

}  // namespace cleave::sync
