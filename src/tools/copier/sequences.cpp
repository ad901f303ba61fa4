#include "tools/copier/sequences.h"

#include <algorithm>

#include "tools/copier/records.h"

namespace cleave::copier {
namespace {

// Planning a UNION takes more than linear time.
constexpr std::size_t kReadTogether = 50;

struct Feeder {
  std::string column;
  QualifiedName name;
  bool rising;
  std::int64_t least;
  std::int64_t most;
  bool may_select;
  bool may_use;
  RelationId id;
};

std::vector<Feeder> feeders_of(Session& session, const QualifiedName& table) {
  std::vector<Feeder> feeders;
  for (const Row& row :
       session.query(sql(R"(SELECT attname, nspname, relname, seqincrement > 0, seqmin, seqmax,
                         visible AND has_sequence_privilege(sequence, 'SELECT'),
                         has_sequence_privilege(sequence, 'SELECT, USAGE'), sequence
                  FROM ({}) s, LATERAL (
                      SELECT nspname, relname, has_schema_privilege(n.oid, 'USAGE') AS visible
                      FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
                      WHERE c.oid = sequence OFFSET 0) named)",
                         sequences_of(table)))) {
    feeders.push_back({row.get<std::string>(0),
                       {row.get<std::string>(1), row.get<std::string>(2)},
                       row.get<bool>(3),
                       row.get<std::int64_t>(4),
                       row.get<std::int64_t>(5),
                       row.get<bool>(6),
                       row.get<bool>(7),
                       row.get<RelationId>(8)});
  }
  return feeders;
}

Sql reading_of(const Feeder& feeder) {
  return feeder.may_select ? sql("last_value, is_called FROM {}", feeder.name)
                           : sql("pg_sequence_last_value({}::oid), true", feeder.id);
}

bool could_collide(const Feeder& one, const Feeder& other) {
  return one.rising == other.rising && one.least <= other.most && other.least <= one.most;
}

// The one of the same name, or else those that feed the same column.
std::vector<Feeder> successors_of(const Feeder& source, std::vector<Feeder> targets) {
  const auto namesake = std::ranges::find(targets, shown(source.name),
                                          [](const Feeder& each) { return shown(each.name); });
  if (namesake != targets.end() && namesake->column == source.column) return {*namesake};
  std::erase_if(targets, [&](const Feeder& each) { return each.column != source.column; });
  return targets;
}

}  // namespace

// Each branch looks up one column by an index, whatever the statistics of the catalogs say.
// A default may name its sequence as text, which leaves no dependency.
Sql sequences_of(const QualifiedName& table) {
  return sql(R"(SELECT attname, attidentity, atttypid, seqrelid AS sequence, s.*
      FROM pg_attribute a
           LEFT JOIN LATERAL (SELECT oid, pg_get_expr(adbin, adrelid) AS body FROM pg_attrdef
                              WHERE adrelid = attrelid AND adnum = attnum OFFSET 0) d ON true,
           LATERAL (
               SELECT refobjid FROM pg_depend
               WHERE classid = 'pg_attrdef'::regclass AND objid = d.oid
                 AND refclassid::int8 = 'pg_class'::regclass::int8
             UNION
               SELECT refobjid FROM pg_depend
               WHERE classid = 'pg_type'::regclass AND objid = atttypid AND d.oid IS NULL
                 AND refclassid::int8 = 'pg_class'::regclass::int8
             UNION
               SELECT objid FROM pg_depend
               WHERE refclassid = 'pg_class'::regclass AND refobjid = attrelid AND refobjsubid = attnum
                 AND classid::int8 = 'pg_class'::regclass::int8 AND deptype IN ('a', 'i')
             UNION
               SELECT coalesce(to_regclass(name), CASE WHEN cardinality(parse_ident(name)) = 1 THEN
                          coalesce(to_regclass(format('%I.%s', {}::text, name)),
                                   to_regclass('public.' || name)) END)
               FROM regexp_matches(d.body, $$nextval\(\('((?:[^']|'')*)'::text\)::regclass\)$$, 'g') found,
                    replace(found[1], '''''', '''') name) used (relation),
           LATERAL (SELECT * FROM pg_sequence WHERE seqrelid = relation OFFSET 0) s
      WHERE attrelid = {} AND attnum > 0 AND NOT attisdropped)",
             Text{table.schema}, regclass(table));
}

void check_sequences_readable(Session& source, const Table& table) {
  for (const Feeder& feeder : feeders_of(source, table.source)) {
    if (feeder.may_use) continue;
    throw Error(sqlstate::kInsufficientPrivilege, "the role may not read sequence {}, of {}",
                shown(feeder.name), shown(table.source))
        .with_detail("The target could hand out numbers that the source has used.")
        .with_hint("Run GRANT SELECT ON SEQUENCE {} TO the role, in the source.",
                   to_sql(feeder.name).text());
  }
}

void advance_past_values(Session& target, const Table& table) {
  for (const Row& row : target.query(
           sql("SELECT attname, sequence::regclass, seqincrement > 0, seqmin, seqmax FROM ({}) s"
               " WHERE atttypid = ANY ('{int2, int4, int8, numeric}'::regtype[])",
               sequences_of(table.target)))) {
    const bool rising = row.get<bool>(2);
    const auto sequence = row.get<std::string>(1);
    target.execute(
        sql("{}; SELECT setval({}, reached::int8) FROM {}, (SELECT {}({}) FROM {}) copied (reached)"
            " WHERE reached {} last_value AND reached BETWEEN {} AND {}",
            lock_sequences(), Text{sequence}, Sql::verbatim(sequence),
            rising ? sql("max") : sql("min"), Identifier{row.get<std::string>(0)}, table.target,
            rising ? sql(">=") : sql("<="), row.get<std::int64_t>(3), row.get<std::int64_t>(4)));
  }
}

Sequences::Sequences(Session& source, Session& target, const std::vector<Table>& tables)
    : source_(source), target_(target) {
  for (int number = 0; number < std::ssize(tables); ++number) {
    const std::vector<Feeder> originals = feeders_of(source, tables[number].source);
    if (originals.empty()) continue;
    const std::vector<Feeder> targets = feeders_of(target, tables[number].target);
    for (const Feeder& original : originals) {
      // Only a task of format 1 has not been checked for the right.
      if (!original.may_use) continue;
      for (const Feeder& successor : successors_of(original, targets)) {
        if (could_collide(original, successor))
          pairs_.push_back({number, reading_of(original), successor.name, original.rising});
      }
    }
  }
}

void Sequences::keep_ahead() {
  std::set<int> all;
  for (const Pair& pair : pairs_) all.insert(pair.table);
  keep_ahead(all);
}

void Sequences::keep_ahead(const std::set<int>& tables) {
  std::vector<Pair*> some;
  for (Pair& pair : pairs_) {
    if (tables.contains(pair.table)) some.push_back(&pair);
    if (some.size() == kReadTogether) advance(std::exchange(some, {}));
  }
  if (!some.empty()) advance(some);
}

void Sequences::advance(const std::vector<Pair*>& pairs) {
  std::vector<Sql> readings;
  readings.reserve(pairs.size());
  for (const Pair* pair : pairs)
    readings.push_back(sql("SELECT {}, {}", readings.size(), pair->reading));
  std::vector<Sql> settings;
  const Rows read = source_.query(Sql::join(readings, " UNION ALL "));
  for (const Row& row : read) {
    const Pair& pair = *pairs.at(row.get<std::size_t>(0));
    if (!row.fields()[1] || row.fields() == pair.passed) continue;
    const Sql last = sql("{}::int8", Text{row.get<std::string>(1)});
    const bool used = row.get<bool>(2);
    settings.push_back(
        sql("SELECT setval({}, {}, {}) FROM {} WHERE {} {} last_value"
            " OR ({} = last_value AND {} AND NOT is_called)",
            regclass(pair.target), last, used, pair.target, last, pair.rising ? sql(">") : sql("<"),
            last, used));
  }
  if (!settings.empty()) target_.execute(sql("{}; {}", lock_sequences(), Sql::join(settings, ";")));
  for (const Row& row : read) pairs[row.get<std::size_t>(0)]->passed = row.fields();
}

}  // namespace cleave::copier
