// The objects that a seed starts with, and the ways to distribute and reshape its tables.
//
// `customers` and `orders` are colocated, `events` is not, `kinds` is a reference table and `notes`
// stays plain. Triggers write to `log`.

#include "extension/query/differential/grammar.h"

namespace cleave::test::differential {
namespace {

// clang-format off
constexpr Rule kSchema[] = {
  {"schema", 1, R"(
    CREATE SCHEMA ext
    CREATE EXTENSION citext SCHEMA ext
    CREATE EXTENSION hstore SCHEMA ext
    CREATE EXTENSION ltree SCHEMA ext
    CREATE EXTENSION cube SCHEMA ext
    CREATE EXTENSION pg_trgm SCHEMA ext
    CREATE EXTENSION unaccent SCHEMA ext
    DO $$BEGIN CREATE COLLATION ext.natural (provider = icu, locale = 'en-u-kn'); EXCEPTION WHEN feature_not_supported THEN CREATE COLLATION ext.natural FROM "C"; END$$
    DO $$BEGIN CREATE COLLATION ext.caseless (provider = icu, locale = 'en-u-ks-level2', deterministic = false); EXCEPTION WHEN feature_not_supported THEN CREATE COLLATION ext.caseless FROM "C"; END$$
    CREATE TEXT SEARCH CONFIGURATION ext.plain_words (COPY = simple)
    CREATE TYPE mood AS ENUM ('sad', 'glad')
    ALTER TYPE mood ADD VALUE 'ok' BEFORE 'glad'
    CREATE DOMAIN positive AS int CHECK (VALUE > 0)
    CREATE DOMAIN ext.label AS ext.citext
    CREATE TYPE pair AS (n int, tag ext.citext)
    CREATE TABLE ext.marker ()
    CREATE FUNCTION twice(n int) RETURNS int IMMUTABLE RETURN n * 2
    CREATE FUNCTION initial(t text) RETURNS text IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN left(t, 1); END'
    CREATE SCHEMA decoy
    CREATE FUNCTION decoy.lower(t text) RETURNS text IMMUTABLE RETURN upper(t)
    CREATE FUNCTION decoy.abs(n int) RETURNS int IMMUTABLE RETURN -n
    CREATE OPERATOR decoy.~~ (FUNCTION = textnlike, LEFTARG = text, RIGHTARG = text)
    CREATE TABLE log (name text, moment text, event text, old jsonb, new jsonb)
    CREATE FUNCTION log_row() RETURNS trigger SECURITY DEFINER LANGUAGE plpgsql AS 'BEGIN INSERT INTO public.log VALUES (TG_ARGV[0], TG_WHEN || TG_LEVEL, TG_OP, to_jsonb(OLD), to_jsonb(NEW)); IF TG_OP = ''DELETE'' THEN RETURN OLD; END IF; RETURN NEW; END'
    CREATE FUNCTION log_changed() RETURNS trigger SECURITY DEFINER LANGUAGE plpgsql AS 'BEGIN INSERT INTO public.log SELECT TG_ARGV[0], TG_LEVEL, TG_OP, NULL, to_jsonb(c) FROM changed c; RETURN NULL; END'
    CREATE FUNCTION skip_row() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END'
    CREATE FUNCTION keep_key() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.k := OLD.k; RETURN NEW; END'
    CREATE TABLE customers (k {key_type} PRIMARY KEY, id int NOT NULL, {new_columns})
    CREATE TABLE orders (id int, {new_columns}, k {key_type}, PRIMARY KEY (k, id))
    CREATE TABLE events (id int NOT NULL, k {key_type}, {new_columns})
    CREATE TABLE kinds (id int PRIMARY KEY, k {key_type}, {new_columns})
    CREATE TABLE notes (id int NOT NULL, k {key_type}, {new_columns})
    {roles}
    {search_path})"},
  {"new_columns", 1, "c{fresh} text, c{fresh} {favourite}, {new_column}, {new_column}, {new_column}, {new_column}, {new_column}, {new_column}, {new_column}"},
  {"new_column", 1, "[T:type] c{fresh} {T.declaration}"},
  {"favourite", 2, "ext.citext"},
  {"favourite", 1, "timestamptz"},
  {"favourite", 1, "numeric"},
  {"favourite", 1, "int"},

  // Also whenever a table has run low.
  {"fill", 1, "[a:parent, f:fresh, n:row_number] INSERT INTO customers (id, k{a.columns}) SELECT n, {n.key}{a.spread} FROM generate_series({f}, {f} + 23) n"},
  {"fill", 1, "[a:child, f:fresh] INSERT INTO {a.name} (id, k{a.columns}) SELECT n, (SELECT k FROM customers ORDER BY hashint4(id / 2 + n / 2), id LIMIT 1){a.spread} FROM generate_series({f}, {f} + 29) n"},
  {"row_number", 1, "n"},
  // Whenever one has grown large.
  {"trim", 1, "[a:table] DELETE FROM {a} WHERE {a.id} % 2 = {a.known_id} % 2"},

  // In a transaction this is quicker than jobs are, and those are among the reshapes.
  {"distribute", 1, R"(
    {foreign_key}
    {ddl}
    {ddl}
    /* on shards */ BEGIN
    /* on shards */ SELECT create_reference_table('kinds')
    /* on shards */ SELECT create_distributed_table('customers', 'k', shard_count => {shard_count})
    /* on shards */ SELECT create_distributed_table('orders', 'k', colocate_with => 'customers')
    /* on shards */ SELECT create_distributed_table('events', {events_layout}, colocate_with => 'none', shard_count => 3)
    /* on shards */ COMMIT)"},
  {"shard_count", 1, "2"},
  {"shard_count", 2, "4"},
  {"events_layout", 3, "'k'"},
  {"events_layout", 2, "'id'"},
  {"events_layout", 1, "NULL, 'random'"},

  {"reshape", 3, "/* on shards */ SELECT cleave.split_shard(shard_id) FROM ({some_shard}) s"},
  {"reshape", 3, "/* on shards */ SELECT cleave.move_shard(shard_id, n) FROM ({some_shard}) s, LATERAL (SELECT max(node_id) AS n FROM cleave.nodes WHERE node_id NOT IN (0, s.node_id)) other WHERE n IS NOT NULL"},
  {"reshape", 1, "/* on shards */ SELECT cleave.move_shard(shard_id, 0) FROM ({some_shard}) s WHERE node_id <> 0"},
  {"reshape", 2, "/* on shards */ SELECT alter_distributed_table('customers', shard_count => CASE shard_count WHEN 2 THEN 3 ELSE 2 END, cascade_to_colocated => true) FROM cleave.tables WHERE table_name = 'customers'::regclass"},
  {"reshape", 1, R"(
    /* on shards */ SELECT undistribute_table('events')
    /* on shards */ SELECT create_distributed_table('events', {events_layout}, colocate_with => 'none', shard_count => 3))"},
  {"some_shard", 1, "SELECT shard_id, node_id FROM cleave.shards JOIN cleave.tables USING (table_name) WHERE distribution_type::text = 'hash' ORDER BY hashint8(shard_id + {fresh}) LIMIT 1"},
};
// clang-format on

}  // namespace

Rules schema_rules() { return kSchema; }

}  // namespace cleave::test::differential
