// Changes to the schema. A constraint that can fail is dropped again before the next is added, so
// that a write never has two to choose from.

#include "extension/query/differential/grammar.h"

namespace cleave::test::differential {
namespace {

// clang-format off
constexpr Rule kDdl[] = {
  {"ddl", 10, "[a:altered] ALTER TABLE {only} {a.name} {action}"},
  {"ddl", 5, "[a:altered] ALTER TABLE {a.name} {action}, {action}"},
  {"ddl", 2, "[a:altered] ALTER TABLE {a.name} {action}, {action}, {action}"},
  // Beside an action that changes the row type, this fails on a plain table.
  {"ddl", 1, "[a:altered, c:column] ALTER TABLE {a.name} ALTER {c} TYPE {c.declaration} USING CASE WHEN length({a.name}::text) > 0 THEN {c} END"},
  {"ddl", 1, "[a:altered, c:column, d:spare] ALTER TABLE {a.name} ALTER {c} TYPE {c.declaration} USING CASE WHEN {a.name} IS NOT NULL THEN {c} END, DROP {d} CASCADE /* may be refused */"},
  {"ddl", 2, "[a:altered, c:column] ALTER TABLE {a.name} RENAME {c} TO c{fresh}"},
  {"ddl", 5, "[a:altered, i:index_name] DROP INDEX IF EXISTS {i}\n CREATE INDEX {i} ON {a.name} {index}"},
  {"ddl", 3, "[a:altered] CREATE OR REPLACE TRIGGER {trigger}"},
  {"ddl", 2, "[a:altered] DROP TRIGGER IF EXISTS early ON {a.name}\n DROP TRIGGER IF EXISTS late ON {a.name}\n DROP TRIGGER IF EXISTS whole ON {a.name}"},
  {"ddl", 1, "{foreign_key}"},
  {"ddl", 1, "[a:altered] ANALYZE {a.name}"},
  {"ddl", 1, "ALTER TEXT SEARCH CONFIGURATION {configuration} ALTER MAPPING FOR word, asciiword WITH {dictionaries}"},
  {"ddl", 1, "ALTER TYPE mood ADD VALUE 'mood{fresh}' AFTER 'sad'"},
  {"only", 5, ""}, {"only", 1, "ONLY"},
  {"configuration", 1, "ext.plain_words"}, {"configuration", 1, "french"},
  {"dictionaries", 1, "ext.unaccent, simple"}, {"dictionaries", 1, "english_stem"},

  {"any_column", 1, "[T:type] c{fresh} {T.declaration}"},
  {"action", 2, "ADD {any_column @}"},
  {"action", 3, "[T:type] ADD c{fresh} {T.declaration} DEFAULT {T.stored @ flat}"},
  {"action", 1, "ADD c{fresh} int DEFAULT (random() * 0)::int + 4"},
  {"action", 2, "[T:type] ADD c{fresh} {T.declaration} GENERATED ALWAYS AS ({T.stored immutable}) STORED"},
  {"action", 1, "ADD c{fresh} int GENERATED ALWAYS AS ({a.id} % 9) VIRTUAL", kSince18},
  {"action", 1, "[c:column] ADD IF NOT EXISTS {c} int DEFAULT 1"},
  {"action", 6, "[c:spare] DROP {c} CASCADE"},
  {"action", 1, "DROP IF EXISTS missing"},
  {"action", 4, "[c:column, T:type] ALTER {c} DROP DEFAULT, ALTER {c} TYPE {T.declaration} USING {T.stored immutable}"},
  {"action", 2, "[c:column] ALTER {c} TYPE {c.declaration} USING {c.stored flat}"},
  {"action", 1, "[c:column] ALTER {c} DROP DEFAULT, ALTER {c} TYPE text USING left({c}::text, 30)"},
  {"action", 2, "[c:column, d:spare] ALTER {c} DROP DEFAULT, ALTER {c} TYPE {d.declaration} USING {d}, DROP {d} CASCADE"},
  {"action", 2, "[c:column] ALTER {c} SET DEFAULT {c.stored @ flat}"},
  {"action", 1, "[c:column] ALTER {c} SET STATISTICS 50"},
  {"action", 1, "[c:column] ALTER {c} SET (n_distinct = 4)"},
  {"action", 1, "[c:column] ALTER {c} SET STORAGE PLAIN"},
  {"action", 2, "ADD CONSTRAINT always{fresh} CHECK ({bool immutable} OR {a.id} > 0)"},
  {"action", 1, "[T:type] ADD c{fresh} {T.declaration} DEFAULT {T.literal} CHECK ({bool immutable} OR {a.id} > 0)"},
  {"action", 1, "[c:column] ALTER {c} DROP EXPRESSION IF EXISTS"},
  {"action", 1, "[c:spare] DROP {c} CASCADE, ADD {c} text DEFAULT 'again'"},
  {"action", 1, "SET (fillfactor = 70)"},
  {"action", 1, "REPLICA IDENTITY FULL"},
  {"action", 1, "OWNER TO {owner}"},

  {"index_name", 1, "{a.name}_first"}, {"index_name", 1, "{a.name}_second"},
  {"index", 2, "[T:sortable] (({T immutable}) {direction})"},
  {"index", 2, "[T:sortable] (({T leaf}), id) WHERE {bool immutable}"},
  {"index", 1, "[c:column] (k) INCLUDE ({c})"},
  {"index", 1, "USING hash (({text immutable}))"},
  {"index", 1, "USING gin (({text immutable}) ext.gin_trgm_ops)"},

  {"events", 3, "INSERT OR UPDATE OR DELETE"}, {"events", 1, "UPDATE"},
  {"events", 1, "INSERT OR DELETE"}, {"events", 1, "UPDATE OF k"},
  {"trigger", 3, "early BEFORE {events} ON {a.name} FOR EACH ROW EXECUTE FUNCTION log_row('{a.name}')"},
  {"trigger", 4, "late AFTER {events} ON {a.name} FOR EACH ROW EXECUTE FUNCTION log_row('{a.name}')"},
  {"trigger", 1, "late AFTER UPDATE ON {a.name} FOR EACH ROW WHEN (old.k IS DISTINCT FROM new.k) EXECUTE FUNCTION log_row('{a.name}')"},
  {"trigger", 1, "early BEFORE INSERT OR UPDATE ON {a.name} FOR EACH ROW WHEN (new.id % 3 = 0) EXECUTE FUNCTION skip_row()"},
  {"trigger", 1, "early BEFORE UPDATE ON {a.name} FOR EACH ROW WHEN (old.id % 2 = 0) EXECUTE FUNCTION keep_key()"},
  {"trigger", 1, "early BEFORE DELETE ON {a.name} FOR EACH ROW WHEN (old.id % 3 = 0 AND pg_trigger_depth() = 0) EXECUTE FUNCTION skip_row()"},
  {"trigger", 1, "whole AFTER INSERT ON {a.name} REFERENCING NEW TABLE AS changed EXECUTE FUNCTION log_changed('{a.name}')"},
  {"trigger", 1, "whole AFTER {events} ON {a.name} EXECUTE FUNCTION log_row('{a.name}')"},
  {"trigger", 1, "whole AFTER UPDATE ON {a.name} REFERENCING NEW TABLE AS changed EXECUTE FUNCTION log_changed('{a.name}')"},
  {"trigger", 1, "whole AFTER DELETE ON {a.name} REFERENCING OLD TABLE AS changed EXECUTE FUNCTION log_changed('{a.name}')"},

  // It is checked when a statement ends, so after any other constraint.
  {"foreign_key", 2, "ALTER TABLE orders DROP CONSTRAINT IF EXISTS placed_by"},
  {"foreign_key", 3, R"(
    DELETE FROM orders WHERE k NOT IN (SELECT k FROM customers)
    ALTER TABLE orders DROP CONSTRAINT IF EXISTS placed_by, ADD CONSTRAINT placed_by FOREIGN KEY (k) REFERENCES customers {reaction})"},
  {"reaction", 4, "ON UPDATE CASCADE ON DELETE CASCADE"},
  {"reaction", 1, "ON UPDATE CASCADE"},
  {"reaction", 1, "ON DELETE CASCADE DEFERRABLE INITIALLY DEFERRED"},

  // Changes that are undone once some statements have met them.
  {"passing_ddl", 3, R"([a:altered]
    ALTER TABLE {a.name} ADD CONSTRAINT probe CHECK ({bool immutable}) NOT VALID
    {write}
    {write}
    ALTER TABLE {a.name} VALIDATE CONSTRAINT probe
    ALTER TABLE {a.name} DROP CONSTRAINT probe)"},
  {"passing_ddl", 1, R"([a:altered, c:column]
    UPDATE {a.name} SET {c} = {c.literal} WHERE {c} IS NULL
    ALTER TABLE {a.name} ALTER {c} SET NOT NULL
    {write}
    {write}
    ALTER TABLE {a.name} ALTER {c} DROP NOT NULL)"},
  {"passing_ddl", 2, R"([a:orders, f:fresh, g:fresh, h:fresh]
    CREATE UNIQUE INDEX probe ON orders (k) WHERE id >= {f} AND {bool immutable}
    INSERT INTO orders (id, k{a.columns}) VALUES ({f}, {a.known_key}{a.values @ leaf})
    INSERT INTO orders (id, k{a.columns}) VALUES ({g}, {a.known_key}{a.values @ leaf})
    INSERT INTO orders (id, k{a.columns}) VALUES ({h}, {a.known_key}{a.values @ leaf}) ON CONFLICT DO NOTHING
    DROP INDEX probe)"},
  {"passing_ddl", 1, R"([a:altered]
    ALTER TYPE pair ADD ATTRIBUTE extra date
    TABLE {a.name}
    ALTER TYPE pair DROP ATTRIBUTE extra CASCADE)"},
  {"passing_ddl", 1, R"([a:altered]
    ALTER TYPE mood RENAME VALUE 'ok' TO 'fine'
    TABLE {a.name}
    ALTER TYPE mood RENAME VALUE 'fine' TO 'ok')"},
  {"passing_ddl", 2, R"([a:parent]
    UPDATE events SET k = NULL WHERE k NOT IN (SELECT k FROM customers)
    ALTER TABLE events ADD CONSTRAINT probe FOREIGN KEY (k) REFERENCES customers ON UPDATE {follow} ON DELETE {follow}
    {key_update}
    {delete}
    {write}
    ALTER TABLE events DROP CONSTRAINT IF EXISTS probe)"},
  {"follow", 1, "CASCADE"}, {"follow", 1, "SET NULL"}, {"follow", 1, "RESTRICT"},
  {"passing_ddl", 1, R"([a:orders]
    CREATE UNIQUE INDEX probe ON orders (id, k)
    ALTER TABLE orders ADD CONSTRAINT probe UNIQUE USING INDEX probe {deferrable}
    {update}
    {key_update}
    ALTER TABLE orders DROP CONSTRAINT probe)"},
  {"deferrable", 1, ""}, {"deferrable", 1, "DEFERRABLE INITIALLY DEFERRED"},
  {"passing_ddl", 1, R"([a:altered, n:fresh]
    ALTER TABLE {a.name} ADD c{n} int GENERATED ALWAYS AS ({int immutable}) STORED
    ALTER TABLE {a.name} {regeneration}
    {update}
    ALTER TABLE {a.name} DROP c{n} CASCADE)"},
  {"regeneration", 1, "ALTER c{n} DROP EXPRESSION"},
  {"regeneration", 1, "ALTER c{n} TYPE bigint"},
  {"regeneration", 2, "ALTER c{n} SET EXPRESSION AS ({a.id} % 4)", kSince17},
  {"passing_ddl", 1, R"([a:table]
    DO $f$ BEGIN ALTER TABLE {a.name} RENAME TO renamed; ALTER TABLE renamed RENAME k TO key; ALTER TABLE renamed SET SCHEMA ext; DELETE FROM ext.renamed WHERE key = {a.known_key}; ALTER TABLE ext.renamed SET SCHEMA public; ALTER TABLE renamed RENAME key TO k; ALTER TABLE renamed RENAME TO {a.name}; END $f$)"},
  {"passing_ddl", 1, R"(
    ALTER DOMAIN positive ADD CONSTRAINT probe CHECK (VALUE <> 500)
    ALTER DOMAIN positive DROP CONSTRAINT IF EXISTS probe)"},
  {"passing_ddl", 1, R"([a:table, w:copy_kind]
    CREATE {w} copied AS SELECT * FROM {a} WHERE {filter}
    TABLE copied
    DROP {w} copied)"},
  {"copy_kind", 1, "TABLE"}, {"copy_kind", 1, "MATERIALIZED VIEW"},
  {"passing_ddl", 2, R"([a:table]
    CREATE VIEW seen {view_options} AS SELECT * FROM {a} WHERE {bool flat}
    SELECT * FROM seen AS {a.alias} WHERE {filter}
    UPDATE seen AS {a.alias} SET {assignment} WHERE {filter} {returning}
    DROP VIEW seen)"},
  {"view_options", 2, ""},
  {"view_options", 1, "WITH (security_barrier)"},
  {"view_options", 1, "WITH (check_option = local)"},

  // Not in a transaction block.
  {"upkeep", 2, "[a:altered] VACUUM (ANALYZE) {a.name}"},
  {"upkeep", 1, "[a:altered] VACUUM FULL {a.name}"},
  {"upkeep", 1, "[a:keyed] CLUSTER {a.name} USING {a.name}_pkey"},
  {"upkeep", 1, "[a:altered] REINDEX TABLE {a.name}"},
  {"upkeep", 1, "[a:altered, i:index_name] DROP INDEX CONCURRENTLY IF EXISTS {i}\n CREATE INDEX CONCURRENTLY {i} ON {a.name} {index}"},
};
// clang-format on

}  // namespace

Rules ddl_rules() { return kDdl; }

}  // namespace cleave::test::differential
