-- DDL on a table during its job is refused with the job's id, or holds after the cutover.
SET client_min_messages = warning;
\pset format unaligned
\pset tuples_only on
CREATE ROLE alice;
CREATE ROLE bob;
CREATE SCHEMA shop AUTHORIZATION alice;
GRANT USAGE ON SCHEMA shop TO bob;
SET search_path = public, shop;
CREATE TYPE mood AS ENUM ('calm');
CREATE TYPE pair AS (a int, moods mood[]);
CREATE FUNCTION pass() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NEW; END';
CREATE FUNCTION zero() RETURNS int LANGUAGE sql AS 'SELECT 0';
CREATE TABLE shop.t (id int PRIMARY KEY, n int DEFAULT zero() CONSTRAINT small CHECK (n < 100), p pair);
CREATE INDEX by_n ON t (n);
CREATE TRIGGER each_row BEFORE UPDATE ON t FOR EACH ROW EXECUTE FUNCTION pass();
ALTER TABLE t OWNER TO alice;
CREATE TABLE lines (id int REFERENCES t);
CREATE TABLE other (LIKE t);
CREATE TABLE ranges (LIKE t) PARTITION BY RANGE (id);
INSERT INTO t SELECT g, g FROM generate_series(1, 8) g;
SELECT create_distributed_table_concurrently('t', 'id', shard_count => 2, cutover => 'manual');

ALTER TABLE t ADD extra int;
\echo :LAST_ERROR_SQLSTATE
ALTER PUBLICATION cleave_job_1 SET (publish = 'insert');
TRUNCATE t_100001;
DROP EXTENSION cleave;

\set VERBOSITY terse
ALTER TABLE t ALTER n TYPE bigint;
ALTER TABLE t ALTER n SET NOT NULL;
ALTER TABLE t DROP CONSTRAINT small;
ALTER TABLE t REPLICA IDENTITY NOTHING;
ALTER TABLE t SET UNLOGGED;
ALTER TABLE t SET (fillfactor = 50);
ALTER TABLE t SET TABLESPACE pg_default;
ALTER TABLE t OWNER TO bob;
ALTER TABLE t DISABLE TRIGGER each_row;
ALTER TABLE t ENABLE ROW LEVEL SECURITY, DROP n;
ALTER TABLE t RENAME TO u;
ALTER TABLE t RENAME n TO m;
ALTER TABLE t SET SCHEMA public;
ALTER SCHEMA shop RENAME TO store;
ALTER TYPE pair ADD ATTRIBUTE b int;
CREATE INDEX ON t (n);
CREATE INDEX CONCURRENTLY ON t (n);
ALTER INDEX by_n RENAME TO by_m;
DROP INDEX by_n;
DROP INDEX CONCURRENTLY by_n;
REINDEX INDEX CONCURRENTLY by_n;
CREATE TRIGGER another AFTER INSERT ON t FOR EACH ROW EXECUTE FUNCTION pass();
DROP TRIGGER each_row ON t;
VACUUM FULL t;
VACUUM FULL;
CLUSTER t USING t_pkey;
DROP TABLE t CASCADE;

-- From another object.
CREATE TABLE pointer (id int REFERENCES t);
CREATE TABLE child () INHERITS (t);
ALTER TABLE t INHERIT other;
ALTER TABLE ranges ATTACH PARTITION t DEFAULT;
DROP TABLE lines;
DROP SCHEMA shop CASCADE;
DROP TYPE pair CASCADE;
DROP FUNCTION zero CASCADE;
DROP FUNCTION pass CASCADE;
DROP OWNED BY alice CASCADE;
REASSIGN OWNED BY alice TO bob;

-- On what the job has made.
ALTER TABLE t_100001 DROP n;
DROP TABLE t_100001;
ALTER PUBLICATION cleave_job_1 RENAME TO mine;
DROP PUBLICATION cleave_job_1;

-- Another role hears of its own lack of rights first.
SET ROLE bob;
ALTER TABLE shop.t ADD extra int;
RESET ROLE;

-- Carried over.
GRANT SELECT ON t TO bob;
COMMENT ON TABLE t IS 'kept';
CREATE POLICY few ON t USING (id < 3);
ALTER TABLE t ENABLE ROW LEVEL SECURITY;
CREATE VIEW v AS SELECT id FROM t;
CREATE TRIGGER each_statement AFTER INSERT ON t EXECUTE FUNCTION pass();
CREATE STATISTICS pairs ON id, n FROM t;
ALTER TYPE mood ADD VALUE 'glad';
ALTER TYPE mood RENAME VALUE 'calm' TO 'still';
ALTER TABLE other ADD extra int;
TRUNCATE ONLY t, lines;
INSERT INTO t SELECT g, g, '(1,{glad})' FROM generate_series(1, 4) g;
VACUUM ANALYZE t;
REINDEX TABLE t;
SELECT FROM cleave.cutover(1);
SELECT FROM cleave.wait(1);
SELECT * FROM t ORDER BY id;
SELECT relid, obj_description(relid), relrowsecurity, has_table_privilege('bob', relid, 'SELECT')
FROM pg_partition_tree('t') JOIN pg_class ON oid = relid ORDER BY relname;
ALTER TABLE t ADD extra int;

-- A job on one shard guards the table and its other shards, until it is cancelled.
SELECT cleave.split_shard(100001, cutover => 'manual');
ALTER TABLE t DROP extra;
ALTER TABLE t_100002 SET (fillfactor = 50);
VACUUM FULL t_100001;
DROP INDEX CONCURRENTLY by_n;
SELECT FROM cleave.cancel(2);
ALTER TABLE t DROP extra;
