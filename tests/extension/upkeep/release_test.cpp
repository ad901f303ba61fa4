// Opens what each release stored, updates it, and compares it with a new installation.
// `make record-release` makes a release's folder in tests/releases.

#include <gmock/gmock.h>

#include <sstream>

#include "core/base/version.h"
#include "extension/reshard/inspection.h"
#include "extension/reshard/job_control.h"
#include "extension/upkeep/extension_scripts.h"
#include "support/cluster.h"
#include "support/sandbox.h"

namespace cleave::test {
namespace {

constexpr const char* kReleases = "tests/releases";

struct Release {
  std::string version;
  // Its script for CREATE EXTENSION.
  std::string extension;
  // Statements that put a user's tables, and the rows of cleave's, into such a database.
  std::string stored;
};

std::string inserts_for(Session& db, const Sql& condition) {
  std::string text;
  for (const std::string& table : db.values<std::string>(
           sql("SELECT relname FROM pg_class WHERE relnamespace = 'cleave_internal'::regnamespace"
               " AND relkind = 'r' AND {} ORDER BY 1",
               condition))) {
    for (const std::string& insert : db.values<std::string>(
             sql(R"(SELECT format('INSERT INTO %s OVERRIDING SYSTEM VALUE SELECT (%L::%1$s).*;',
                                  tableoid::regclass, stored) FROM {} stored)",
                 QualifiedName{"cleave_internal", table}))) {
      text += insert + "\n";
    }
  }
  return text;
}

std::string dump_of_public(const NodeDatabase& database) {
  std::istringstream dump(output_of(
      {"pg_dump", "--table=public.*", "--rows-per-insert=100", "--no-owner", database.conninfo()}));
  std::string text;
  for (std::string line; std::getline(dump, line);) {
    const auto starts = [&](const char* start) { return line.starts_with(start); };
    if (line.empty() || std::ranges::any_of(std::array{"--", "\\", "SET ", "SELECT "}, starts))
      continue;
    text += line.starts_with("\t") ? line.substr(1) : "\n" + line;
  }
  return text + "\n";
}

JobId pause_before_first_step(const Cluster& cluster, const Reshape& reshape) {
  pq::Connection db = cluster.connect();
  pq::Connection pausing = cluster.connect();
  db.execute(sql("SELECT cleave_internal.stop_at('started')"));
  const auto job = db.value<JobId>(reshape.call_in_background());
  wait_until(db, sql("SELECT cleave_internal.stopped_process() > 0"));
  pausing.send(sql("SELECT cleave.pause({})", job));
  wait_until(db, sql("SELECT wait_event = 'Extension' FROM pg_stat_activity WHERE pid = {}",
                     pausing.backend()));
  db.execute(sql("SELECT cleave_internal.stop_at(NULL)"));
  pausing.finish();
  return job;
}

// Text cannot hold a slot or another server. So the shards come home first, and the job is one
// that has yet to make its slot.
Release record() {
  const Cluster cluster({.workers = 1});
  pq::Connection db = cluster.connect();
  db.execute(sql(R"(
      CREATE TABLE orders (id int PRIMARY KEY, note text, price numeric, tags text[], at date);
      INSERT INTO orders SELECT g, 'n' || g, g / 4.0, ARRAY['a', NULL], '2026-01-01'::date + g
      FROM generate_series(1, 12) g;
      CREATE TABLE events (what text);
      CREATE TABLE expected_orders AS TABLE orders;
      INSERT INTO expected_orders VALUES (13, 'queued é', 1.50, '{b}', 'infinity'), (14, NULL, NULL, NULL, NULL);
      CREATE VIEW users_view AS SELECT table_name, shard_count FROM cleave.tables;
      SELECT create_distributed_table('events', NULL, 'random', shard_count => 2))"));
  run(db, distribute("orders", "id", 2));

  const Sql queue = sql("relname IN ('batch', 'queue_total')");
  db.execute(sql(R"(BEGIN; SET LOCAL cleave.async_insert = on;
                    INSERT INTO orders SELECT * FROM expected_orders WHERE id > 12;
                    SET LOCAL search_path = '')"));
  const std::string batches = inserts_for(db, queue);
  db.execute(sql("ROLLBACK"));

  db.execute(sql("SELECT cleave.drain_node(1)"));
  db.execute(sql("SELECT cleave.remove_node(1)"));
  const std::string tables = dump_of_public(cluster.coordinator());
  const JobId job = pause_before_first_step(cluster, split_first_shard("orders"));
  db.execute(sql("SET search_path = ''"));
  const std::string catalog = inserts_for(
      db, sql("NOT {} AND relname NOT IN ('horizon', 'commit_record', 'installation')", queue));
  const std::string sequences = text_of(db, sql(R"(
      SELECT format('SELECT setval(%L, %s);', schemaname || '.' || sequencename, last_value)
      FROM pg_sequences WHERE schemaname = 'cleave_internal' AND last_value > 0 ORDER BY 1)"));
  db.execute(sql("SELECT cleave.cancel({})", job));
  return {std::string{version()}, unchecked_create_script(),
          fmt::format("-- Made by make record-release.{}{}{}{}\n{}", tables, catalog, batches,
                      sequences, "UPDATE cleave_internal.job_source SET known_as = relation;\n")};
}

// Each member of the extension, part by part, with the privileges that the scripts gave it.
std::vector<std::string> catalog_of(Session& db) {
  return db.values<std::string>(sql(R"(
      WITH member AS (SELECT classid, objid FROM pg_depend JOIN pg_extension e ON e.oid = refobjid
                      WHERE deptype = 'e' AND extname = 'cleave'),
           relation AS (SELECT * FROM pg_class WHERE relnamespace::regnamespace::text ~ '^cleave')
      SELECT concat_ws(' ', pg_describe_object(classid, objid, 0), description,
                       ARRAY(SELECT unnest(initprivs)::text FROM pg_init_privs p
                             WHERE (p.classoid, p.objoid) = (classid, objid) ORDER BY 1),
                       CASE classid WHEN 'pg_proc'::regclass THEN pg_get_functiondef(objid) END)
      FROM member LEFT JOIN pg_description ON (classoid, objoid) = (classid, objid)
      UNION ALL
      SELECT concat_ws(' ', oid::regclass, relkind, relpersistence, reloptions, relreplident,
                       relrowsecurity, pg_get_viewdef(oid), pg_get_indexdef(oid))
      FROM relation
      UNION ALL
      SELECT concat_ws(' ', attrelid::regclass, row_number() OVER (PARTITION BY attrelid ORDER BY attnum),
                       attname, format_type(atttypid, atttypmod), attcollation, attnotnull, attidentity,
                       attgenerated, attstorage, pg_get_expr(adbin, adrelid))
      FROM pg_attribute JOIN relation r ON r.oid = attrelid
           LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
      WHERE attnum > 0 AND NOT attisdropped
      UNION ALL
      SELECT concat_ws(' ', conrelid::regclass, pg_get_constraintdef(c.oid))
      FROM pg_constraint c JOIN relation r ON r.oid = conrelid
      UNION ALL
      SELECT concat_ws(' ', pg_get_triggerdef(t.oid), tgenabled)
      FROM pg_trigger t JOIN relation r ON r.oid = tgrelid WHERE NOT tgisinternal
      UNION ALL
      SELECT concat_ws(' ', seqrelid::regclass, seqtypid, seqstart, seqincrement, seqmax, seqcycle)
      FROM pg_sequence JOIN relation r ON r.oid = seqrelid
      UNION ALL
      SELECT concat_ws(' ', enumtypid::regtype, array_agg(enumlabel ORDER BY enumsortorder))
      FROM pg_enum GROUP BY enumtypid
      UNION ALL
      SELECT concat_ws(' ', 'dumped:', dumped::regclass, condition)
      FROM pg_extension, unnest(extconfig, extcondition) AS config (dumped, condition)
      ORDER BY 1)"));
}

// The columns that the library and the decoders read by position, and the files that hold them.
std::vector<std::string> fixed_columns(Session& db) {
  return db.values<std::string>(sql(R"(
      SELECT concat_ws(' ', relname, relfilenode, attnum, attname, atttypid)
      FROM pg_class c JOIN pg_attribute ON attrelid = c.oid AND attnum > 0
      WHERE c.oid IN (SELECT tgrelid FROM pg_trigger WHERE tgname = 'changed') ORDER BY 1)"));
}

std::string missing_from(const std::vector<std::string>& all,
                         const std::vector<std::string>& some) {
  std::string missing;
  for (const std::string& line : some) {
    if (std::ranges::count(all, line) == 0) missing += line + "\n";
  }
  return missing;
}

// Gives each test a new installation to compare with.
class Releases : public DatabaseTest {
 protected:
  // Returns how the updated catalog differs from a new one's.
  std::string open_and_update(const Release& release) {
    SCOPED_TRACE(release.version);
    const Database old;
    pq::Connection session = old.connect();
    const std::string alias = fmt::format("0.0.{}", std::hash<std::string>{}(release.extension));
    install_script(session, alias, release.extension);
    session.execute(sql("CREATE EXTENSION cleave VERSION {}", Text{alias}));
    session.execute(Sql::verbatim(release.stored));
    session.execute(
        sql("UPDATE pg_extension SET extversion = {} WHERE extname = 'cleave';"
            " GRANT EXECUTE ON FUNCTION cleave.rebalance TO pg_monitor;"
            " REVOKE ALL ON cleave.nodes FROM PUBLIC",
            Text{release.version}));
    const std::vector<std::string> fixed = fixed_columns(session);
    const Sql jobs = sql("SELECT job_id, kind, table_name, state, paused FROM cleave.jobs");
    const std::string jobs_before = sorted_text_of(session, jobs);

    session.execute(sql("ALTER EXTENSION cleave UPDATE"));
    EXPECT_EQ(missing_from(fixed_columns(session), fixed), "") << "Decoders still read these.";
    EXPECT_EQ(sorted_text_of(session, jobs), jobs_before);
    EXPECT_EQ(text_of(session, sql(R"(
        SELECT has_function_privilege('pg_monitor', 'cleave.rebalance'::regproc, 'EXECUTE'),
               has_table_privilege('public', 'cleave.nodes', 'SELECT'))")),
              "t|f");
    expect_usable(session);
    const std::vector<std::string> updated = catalog_of(session);
    const std::vector<std::string> fresh = catalog_of(db);
    return missing_from(updated, fresh) + missing_from(fresh, updated);
  }

  static void expect_usable(Session& session) {
    wait_until(session, sql("SELECT count(*) = 14 FROM orders"));
    EXPECT_EQ(sorted_text_of(session, sql("TABLE users_view")), "events|2\norders|2");
    const auto job = session.value<JobId>(sql("SELECT job_id FROM cleave.jobs WHERE paused"));
    session.execute(sql("SELECT cleave.resume({})", job));
    EXPECT_EQ(wait_for(session, job), "done");
    EXPECT_EQ(layout_of(session, "orders"), "2/1 4/0 4/2");
    EXPECT_EQ(sorted_text_of(session, sql("TABLE orders")),
              sorted_text_of(session, sql("TABLE expected_orders")));
    session.execute(sql("INSERT INTO events VALUES ('updated')"));
  }
};

TEST_F(Releases, UpdateToWhatANewInstallationHas) {
  ASSERT_TRUE(std::filesystem::exists(std::filesystem::path(kReleases) / "0.1"));
  for (const auto& entry : std::filesystem::directory_iterator(kReleases)) {
    const std::filesystem::path& folder = entry.path();
    EXPECT_EQ(open_and_update({folder.filename(), read_file(folder / "extension.sql"),
                               read_file(folder / "stored.sql")}),
              "")
        << "A change to a released schema needs a new version and an update: see "
           "docs/releasing.md.";
  }
}

TEST_F(Releases, ThatDifferFromTheCheckoutNeedAnUpdateScript) {
  MadeUpRelease::install(db);
  Release release = record();
  Release unannounced = release;
  unannounced.extension += "ALTER FUNCTION cleave.check COST 7;";
  EXPECT_THAT(open_and_update(unannounced), testing::HasSubstr("COST 7"));

  release.version = MadeUpRelease::kVersion;
  release.extension += MadeUpRelease::regress();
  EXPECT_EQ(open_and_update(release), "");
}

TEST_F(Releases, DISABLED_Record) {
  const Release release = record();
  ASSERT_EQ(open_and_update(release), "");
  ASSERT_FALSE(HasFailure());
  const std::filesystem::path folder = std::filesystem::path{kReleases} / release.version;
  std::filesystem::create_directories(folder);
  write_file(folder / "extension.sql", release.extension);
  write_file(folder / "stored.sql", release.stored);
}

}  // namespace
}  // namespace cleave::test
